import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

class Main {
  public static void main(String[] arguments) throws Exception {
    long[] ids = Arrays.stream(arguments).skip(1).mapToLong(Long::parseLong).toArray();
    long[] ones = Arrays.stream(ids).map(id -> 1).toArray();

    OrtEnvironment env = OrtEnvironment.getEnvironment();
    Map<String, OnnxTensor> inputs =
        Map.of(
            "input_ids", OnnxTensor.createTensor(env, new long[][] {ids}),
            "attention_mask", OnnxTensor.createTensor(env, new long[][] {ones}),
            "token_type_ids", OnnxTensor.createTensor(env, new long[1][ids.length]));
    try (OrtSession session = env.createSession(arguments[0]);
        OrtSession.Result outputs = session.run(inputs)) {
      System.out.println(Arrays.deepToString((float[][][]) outputs.get(0).getValue()));
      System.out.print(Files.readString(Path.of("/proc/self/maps")));
    }
  }
}
