//! The fastest correct way to run an ONNX model on this machine, with no `unsafe` for the caller.
//!
//! ```no_run
//! let embedder = ortune::Model::open("hf:Xenova/all-MiniLM-L6-v2")?.embedder("")?;
//! for vector in embedder.embed(&["a small dog", "tax law"])?.rows() {
//!     println!("{vector:?}");
//! }
//! # Ok::<(), ortune::Error>(())
//! ```
//!
//! A [`Model`] is loaded for one task, or as a [`Session`] on raw tensors. The work is done by the
//! ortune library, which is loaded on first use. `docs/rust.md` says where it is looked for, and
//! how to ship it with a program.

#[cfg(not(unix))]
compile_error!("this crate loads the ortune library with dlopen(), which this system lacks");

mod batcher;
mod context;
mod embed;
mod error;
mod ffi;
mod json;
mod layout;
mod library;
mod model;
mod options;
mod score;
mod session;
mod speech;
mod sys;
mod tensor;
mod tune;

pub use batcher::{Batcher, Pending};
pub use context::{Context, ContextBuilder, LogLevel, Progress};
pub use embed::{
    Chunk, Embedder, ImageEmbedder, SparseEmbedder, SparseVector, SparseVectors, Stats,
    TokenEmbedder, TokenMatrix, TokenVectors, Vectors,
};
pub use error::{Error, ErrorKind, Result};
pub use library::version;
pub use model::Model;
pub use options::{OptionValue, Options};
pub use score::{Classifier, Detection, Detector, Prediction, Ranked, Reranker, TextClassifier};
pub use session::Session;
pub use speech::{Segment, Transcriber, Transcript, Word, SAMPLE_RATE};
pub use tensor::{DataType, Element, Number, Outputs, Tensor, TensorMut};
pub use tune::Inputs;
