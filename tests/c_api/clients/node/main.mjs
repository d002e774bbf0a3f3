import { readFileSync } from "node:fs";
import ort from "onnxruntime-node";

const [model, ...ids] = process.argv.slice(2);
const row = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, ids.length]);

const session = await ort.InferenceSession.create(model);
const outputs = await session.run({
  input_ids: row(ids),
  attention_mask: row(ids.map(() => 1)),
  token_type_ids: row(ids.map(() => 0)),
});

console.log(JSON.stringify([...outputs[session.outputNames[0]].data]));
console.log(readFileSync("/proc/self/maps", "utf8"));
