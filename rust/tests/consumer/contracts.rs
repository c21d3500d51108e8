//! What the crate promises about memory, threads and callbacks. tests/integration/test_rust.py
//! runs `contracts CHECK FOLDER` for each check, with the models in FOLDER.

use std::future::Future;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{mpsc, Arc, Mutex};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;
use std::{fs, pin::pin, thread};

use ortune::*;

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

fn row(value: usize) -> [(&'static str, Tensor<'static>); 1] {
    [("x", Tensor::new(vec![value as f32 / 100.0; 64], &[1, 64]))]
}

fn assert_close(actual: &Outputs, expected: &Outputs) {
    let [actual, expected] = [actual, expected].map(|each| each["y"].data::<f32>().unwrap());
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5));
}

fn tensors() -> Result<()> {
    let context = Context::new()?;
    let echo = |name: &str, tensor: Tensor| -> Result<Tensor<'static>> {
        let model = context.open_bytes(&fs::read(format!("{name}.onnx")).unwrap())?;
        Ok(model.session("")?.run(&[("x", tensor)])?["y"].clone())
    };
    let texts = ["a\0b", "", "猫"];
    let strings = echo("string", Tensor::from_strings(&texts, &[3]))?;
    assert_eq!(echo("string", strings.clone())?.strings()?, texts);
    assert!(strings.bytes().is_err() && strings.data::<u8>().is_err());
    assert_eq!(echo("bool", Tensor::new(&[true, false], &[2]))?.data::<bool>()?, [true, false]);
    assert!(echo("bool", Tensor::new(&[true; 0], &[0]))?.data::<bool>()?.is_empty());
    let half = echo("float16", Tensor::from_bytes(DataType::FLOAT16, &[0, 60], &[1])?)?;
    assert_eq!((half.data_type(), half.bytes()?), (DataType::FLOAT16, &[0, 60][..]));
    assert!(half.data::<u16>().is_err() && half.strings().is_err());
    assert!(Tensor::from_bytes(DataType::STRING, &[1; 16], &[1]).is_err());
    for unknown in [0, -1, 999] {
        assert!(echo("bool", Tensor::from_bytes(DataType(unknown), &[1], &[1])?).is_err());
    }
    for shape in [&[2][..], &[usize::MAX], &[1 << 62, 4]] {
        assert_eq!(
            kind(echo("bool", Tensor::new(&[true], shape))),
            Some(ErrorKind::InvalidArgument)
        );
        assert!(echo("string", Tensor::from_strings(&["a"], shape)).is_err());
    }

    // This graph's output is its input.
    let session = context.open("same.onnx")?.session("")?;
    let mut data = vec![1.0_f32; 4];
    let direct = session.run(&[("x", Tensor::new(&data, &[1, 4]))])?;
    let batched = session.batcher("")?.run(&[("x", Tensor::new(&data, &[1, 4]))])?;
    data.fill(2.0);
    drop(session);
    for outputs in [direct, batched] {
        assert_eq!(outputs["x"].data::<f32>()?, [1.0; 4]);
    }

    let session = context.open_module(".", "dense")?.session("")?;
    let mut y = [0.0_f32; 256];
    session.run_into(&row(7), &mut [("y", TensorMut::new(&mut y, &[1, 256]))])?;
    assert_eq!(session.run(&row(7))?["y"].data::<f32>()?, y);
    assert!(session
        .run_into(&row(7), &mut [("y", TensorMut::new(&mut y[..9], &[1, 256]))])
        .is_err());
    assert_eq!(
        kind(session.run(&[("x\0", row(0)[0].1.clone())])),
        Some(ErrorKind::InvalidArgument)
    );
    Ok(())
}

/// Runs a closure when it is woken.
struct OnWake<F>(F);

impl<F: Fn() + Send + Sync + 'static> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        (self.0)()
    }
}

fn poll(pending: &mut Pending, wake: impl Fn() + Send + Sync + 'static) -> Poll<Result<Outputs>> {
    let waker = Waker::from(Arc::new(OnWake(wake)));
    pin!(pending).poll(&mut task::Context::from_waker(&waker))
}

fn batcher() -> Result<()> {
    let session = Model::open("dense.onnx")?.session(Options::new().set("concurrent", true))?;
    let batcher = session.batcher(Options::new().set("max_batch", 8))?;
    thread::scope(|scope| {
        for first in [0, 20, 40, 60] {
            let (session, batcher) = (&session, &batcher);
            scope.spawn(move || {
                for value in first..first + 20 {
                    let pending = batcher.submit(&row(value)).unwrap();
                    drop(batcher.submit(&row(value)).unwrap());
                    let expected = session.run(&row(value)).unwrap();
                    assert_close(&batcher.run(&row(value)).unwrap(), &expected);
                    assert_close(&pending.wait().unwrap(), &expected);
                }
            });
        }
    });
    let unknown = [("z", row(0)[0].1.clone())];
    assert_eq!(
        kind(batcher.submit(&unknown).and_then(Pending::wait)),
        Some(ErrorKind::InvalidInput)
    );

    // Nothing is answered until a batch is full or the batcher goes.
    let patient = Options::new().set("max_wait", Duration::from_secs(3000)).set("max_batch", 2);
    let batcher = session.batcher(patient.clone().set("max_queue", 1))?;
    let mut pending = batcher.submit(&row(1))?;
    assert_eq!(kind(batcher.submit(&row(2))), Some(ErrorKind::OverLimit));
    let (woken, wakes) = mpsc::channel();
    assert!(poll(&mut pending, move || woken.send(()).unwrap()).is_pending());
    drop(batcher);
    wakes.try_recv().unwrap();
    let Poll::Ready(outputs) = poll(&mut pending, || ()) else { panic!("it was woken too soon") };
    assert_close(&outputs?, &session.run(&row(1))?);

    // A waker drops the last clone of the batcher on the batcher's own thread, and then panics.
    let batcher = session.batcher(patient)?;
    let mut pending = batcher.submit(&row(1))?;
    let (give, given) = mpsc::channel();
    let (given, (dropped, drops)) = (Mutex::new(given), mpsc::channel());
    let wake = move || {
        drop(given.lock().unwrap().recv());
        dropped.send(()).unwrap();
        panic!("in a waker");
    };
    assert!(poll(&mut pending, wake).is_pending());
    let second = batcher.submit(&row(2))?;
    give.send(batcher).unwrap();
    drops.recv().unwrap();
    assert_close(&second.wait()?, &session.run(&row(2))?);
    Ok(())
}

fn callbacks() -> Result<()> {
    let calls = [row(1), row(2)];
    let inputs = Inputs::calls(&calls);
    let context = Context::builder().on_progress(|context, _| context.cancel()).build()?;
    let model = context.open("dense.onnx")?;
    assert_eq!(kind(model.tune_with(&inputs, "")), Some(ErrorKind::Cancelled));
    assert_eq!(kind(model.session("")), Some(ErrorKind::Cancelled));
    context.resume();
    assert!(model.inspect()?.contains("label"));

    // The closures last for as long as the model does, and no longer.
    let (sender, steps) = mpsc::channel();
    let logged = Arc::new(AtomicUsize::new(0));
    let count = logged.clone();
    let model = Context::builder()
        .on_progress(move |context, step| {
            sender.send((step.clone(), kind(context.open("x")))).unwrap()
        })
        .on_log(move |_, _| panic!("in message {}", count.fetch_add(1, Ordering::SeqCst)))
        .build()?
        .open("dense.onnx")?;
    let report = model.tune_with(&inputs, Options::new().set("budget", Duration::from_secs(2)))?;
    assert!(report.contains(r#""interrupted":false"#));
    drop(model);
    let (steps, nested): (Vec<_>, Vec<_>) = steps.iter().unzip();
    assert!(steps.iter().any(|s| s.label == "tuning" && s.unit == "milliseconds" && s.finished));
    assert!(steps.iter().any(|step| !step.phase.is_empty() && step.total.is_some()));
    assert!(nested.iter().all(|&each| each == Some(ErrorKind::InvalidArgument)));
    assert_eq!(logged.load(Ordering::SeqCst), 1);

    let (sender, messages) = mpsc::channel();
    let context = Context::builder()
        .on_log(move |level, text| sender.send((level, text.to_owned())).unwrap());
    let reranker = context.build()?.open("reranker")?.reranker(r#"{"max_tokens": 6}"#)?;
    reranker.rank("q", &["a b c d e f"])?;
    assert!(messages
        .try_iter()
        .any(|(level, text)| level == LogLevel::Warning && text.contains("truncated")));
    // A program may end while it holds a model, as one in a static does.
    std::mem::forget(reranker);
    Ok(())
}

fn mistakes() -> Result<()> {
    fn shared<T: Send + Sync + Clone + std::fmt::Debug + 'static>() {}
    shared::<(Context, Model, Session, Batcher, Outputs, Tensor, Error, Embedder, Vectors)>();

    let context = Context::builder().home("other-store").offline().build()?;
    let error = context.open("hf:owner/name").unwrap_err();
    assert!(error.to_string().contains("offline"), "{error}");
    assert_eq!(
        kind(Context::builder().options(r#"{"a": 1}"#).build()),
        Some(ErrorKind::InvalidArgument)
    );
    assert_eq!(kind(Model::open("absent.onnx")), Some(ErrorKind::NotFound));

    let model = Model::open("dense.onnx")?;
    let name = "a\"\\b";
    assert!(model.session(Options::new().set(name, 1)).unwrap_err().message.contains(name));
    assert!(model.session(Options::new().set("threads", f64::NAN)).is_err());
    let twice = model.session(Options::new().set("threads", 5).set("threads", 3))?;
    assert!(twice.describe()?.contains(r#""threads":3"#));
    let few_labels = Inputs::texts(&["a", "b"]).true_labels(&["c"]);
    assert!(model.tune_with(&few_labels, "").unwrap_err().message.contains("labels"));
    let uneven = [row(0).to_vec(), Vec::new()];
    assert!(model.explain(&Inputs::calls(&uneven), "").unwrap_err().message.contains("calls"));
    Ok(())
}

fn main() -> Result<()> {
    let args = Vec::from_iter(std::env::args().skip(1));
    std::env::set_current_dir(&args[1]).unwrap();
    match args[0].as_str() {
        "tensors" => tensors(),
        "batcher" => batcher(),
        "callbacks" => callbacks(),
        "mistakes" => mistakes(),
        other => panic!("there is no check {other}"),
    }
}
