//! Usage: custom_op MODEL
//!
//! Runs a model whose operator `rust.Scale` is written with the `ort` crate, and prints the
//! runtime's build, the result, and the error for an input that the operator refuses.

use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorDomain, OperatorInput,
    OperatorOutput, ShapeInferenceContext,
};
use ort::session::Session;
use ort::value::{Tensor, TensorElementType};

struct Scale;

impl Operator for Scale {
    type Kernel<'attr> = BoxedKernel<'attr>;

    const INPLACES: &[(u32, u32)] = &[(0, 0)];

    fn name(&self) -> &str {
        "Scale"
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        [OperatorInput::required(TensorElementType::Float32)]
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        [OperatorOutput::required(TensorElementType::Float32)]
    }

    fn infer_shape(&self, context: &mut ShapeInferenceContext) -> ort::Result<()> {
        let input = context.inputs().remove(0);
        context.set_output(0, &input)
    }

    fn create_kernel<'attr>(&self, node: &KernelContext<'attr>) -> ort::Result<BoxedKernel<'attr>> {
        let factor: f32 = node.get("factor").unwrap_or(1.0);
        Ok(Box::new(move |context: &ComputeContext| {
            let input = context.input(0)?.expect("the input is required");
            let (shape, values) = input.try_extract_tensor::<f32>()?;
            if values.iter().any(|value| value.is_nan()) {
                return Err(ort::Error::new("Scale takes no NaN"));
            }
            let mut output = context.output(0, shape.to_vec())?.expect("the output is required");
            for (result, value) in output.try_extract_tensor_mut::<f32>()?.1.iter_mut().zip(values)
            {
                *result = value * factor;
            }
            Ok(())
        }))
    }
}

fn run(session: &mut Session, values: Vec<f32>) -> ort::Result<Vec<f32>> {
    let outputs = session.run(ort::inputs![Tensor::from_array(([values.len()], values))?])?;
    Ok(outputs[0].try_extract_tensor::<f32>()?.1.to_vec())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let environment = ort::init().build()?;
    let mut session = Session::builder(&environment)?
        .with_operators(OperatorDomain::new("rust")?.add(Scale)?)
        .map_err(|error| error.to_string())?
        .commit_from_file(&arguments[1])?;
    println!("{}", ort::info());
    let refusal = run(&mut session, vec![f32::NAN]).expect_err("NaN is refused");
    println!("{:?}", run(&mut session, vec![1.0, -2.0, 0.5])?);
    println!("{refusal}");
    Ok(())
}
