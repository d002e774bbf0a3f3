from ortolan.cli import main

main(prog_name="ortolan")
