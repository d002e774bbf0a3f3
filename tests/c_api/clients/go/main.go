package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"

	ort "github.com/yalue/onnxruntime_go"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func row(values []int64) ort.Value {
	return must(ort.NewTensor(ort.NewShape(1, int64(len(values))), values))
}

func main() {
	var ids []int64
	for _, id := range os.Args[2:] {
		ids = append(ids, must(strconv.ParseInt(id, 10, 64)))
	}

	ort.SetSharedLibraryPath(os.Getenv("ONNXRUNTIME_SHARED_LIBRARY_PATH"))
	check(ort.InitializeEnvironment())
	defer ort.DestroyEnvironment()
	names := []string{"input_ids", "attention_mask", "token_type_ids"}
	session := must(ort.NewDynamicAdvancedSession(os.Args[1], names, []string{"last_hidden_state"}, nil))
	defer session.Destroy()
	inputs := []ort.Value{row(ids), row(slices.Repeat([]int64{1}, len(ids))), row(make([]int64, len(ids)))}
	outputs := []ort.Value{nil}
	check(session.Run(inputs, outputs))

	fmt.Println(string(must(json.Marshal(outputs[0].(*ort.Tensor[float32]).GetData()))))
	fmt.Print(string(must(os.ReadFile("/proc/self/maps"))))
}
