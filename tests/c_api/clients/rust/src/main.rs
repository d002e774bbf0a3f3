use ort::{session::Session, value::Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let ids: Vec<i64> = arguments[2..].iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
    let shape = [1, ids.len()];

    let environment = ort::init().build()?;
    let mut session = Session::builder(&environment)?.commit_from_file(&arguments[1])?;
    let outputs = session.run(ort::inputs![
        "attention_mask" => Tensor::from_array((shape, vec![1_i64; ids.len()]))?,
        "token_type_ids" => Tensor::from_array((shape, vec![0_i64; ids.len()]))?,
        "input_ids" => Tensor::from_array((shape, ids))?,
    ])?;

    println!("{:?}", outputs[0].try_extract_tensor::<f32>()?.1);
    print!("{}", std::fs::read_to_string("/proc/self/maps")?);
    Ok(())
}
