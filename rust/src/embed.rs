//! Vectors for texts and pictures: dense, for each token, or sparse.

use std::ffi::c_char;
use std::slice::ChunksExact;

use crate::ffi::{c_string, text_view, text_views, Answer};
use crate::json::Json;
use crate::model::task;
use crate::sys::{self, Api};
use crate::{Outputs, Result, Tensor};

task! {
    /// Gives a vector for each text.
    Embedder, embedder: ortune_embedder, ortune_embedder_new, ortune_embedder_describe,
    ortune_embedder_free
}

task! {
    /// Gives a vector for each token, as ColBERT does.
    TokenEmbedder, token_embedder: ortune_token_embedder, ortune_token_embedder_new,
    ortune_token_embedder_describe, ortune_token_embedder_free
}

task! {
    /// Gives the weights of a few terms for each text, as SPLADE does.
    SparseEmbedder, sparse_embedder: ortune_sparse_embedder, ortune_sparse_embedder_new,
    ortune_sparse_embedder_describe, ortune_sparse_embedder_free
}

task! {
    /// Gives a vector for each picture.
    ImageEmbedder, image_embedder: ortune_image_embedder, ortune_image_embedder_new,
    ortune_image_embedder_describe, ortune_image_embedder_free
}

/// What a call did with its texts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Of all texts together.
    pub tokens: usize,
    /// The indices of the texts that were cut to the model's limit.
    pub truncated: Vec<usize>,
}

type EmbedTexts<H> = unsafe extern "C" fn(
    *const H,
    *const sys::ortune_text,
    usize,
    *const c_char,
    *mut *mut sys::ortune_result,
) -> sys::ortune_status;

/// # Safety
/// `handle` is alive, and `function` picks its call.
unsafe fn embed<H, T: AsRef<str>>(
    handle: *const H,
    function: fn(&Api) -> EmbedTexts<H>,
    texts: &[T],
    kind: &str,
) -> Result<(Outputs, Stats)> {
    let (texts, kind) = (text_views(texts), c_string(kind)?);
    // SAFETY: the arguments outlive the call.
    let answer = unsafe {
        Answer::new(|api, out| {
            function(api)(handle, texts.as_ptr(), texts.len(), kind.as_ptr(), out)
        })
    }?;
    let json = answer.json()?;
    let stats =
        Stats { tokens: json["tokens"].count(), truncated: json["truncated"].list(Json::count) };
    Ok((Outputs::new(answer), stats))
}

/// Rows of `f32`, which stay in the library's memory.
#[derive(Clone, Debug)]
pub struct Vectors {
    matrix: Tensor<'static>,
    stats: Stats,
}

impl Vectors {
    /// The length of each vector.
    pub fn dimensions(&self) -> usize {
        self.matrix.shape()[1]
    }

    /// All vectors, one after the other.
    pub fn as_slice(&self) -> &[f32] {
        self.matrix.data().expect("vectors are float32")
    }

    /// One for each text or picture, in order.
    pub fn rows(&self) -> ChunksExact<'_, f32> {
        self.as_slice().chunks_exact(self.dimensions().max(1))
    }

    /// Empty for pictures.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }
}

/// A piece of a text that the model takes whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// Its bytes, so that it is `&text[chunk.range]`.
    pub range: std::ops::Range<usize>,
    /// Counted from 1.
    pub start_line: usize,
    /// Its last line.
    pub end_line: usize,
}

impl Embedder {
    /// With the prompt that the embedder's options choose.
    pub fn embed<T: AsRef<str>>(&self, texts: &[T]) -> Result<Vectors> {
        self.embed_as(texts, "")
    }

    /// `kind` is `query`, `document`, `plain` or the name of one of the model's prompts.
    pub fn embed_as<T: AsRef<str>>(&self, texts: &[T], kind: &str) -> Result<Vectors> {
        // SAFETY: the handle is alive.
        let (outputs, stats) = unsafe { embed(self.raw(), |api| api.ortune_embed, texts, kind) }?;
        Ok(Vectors { matrix: outputs["embeddings"].clone(), stats })
    }

    /// Cuts a text at line ends into chunks of at most `tokens`, or with 0 of what the model takes.
    /// Each repeats up to `overlap` tokens. `kind` is as for [`Embedder::embed_as`], or empty.
    pub fn chunk(
        &self,
        text: &str,
        tokens: usize,
        overlap: usize,
        kind: &str,
    ) -> Result<Vec<Chunk>> {
        let kind = c_string(kind)?;
        // SAFETY: the arguments outlive the call.
        let answer = unsafe {
            Answer::new(|api, out| {
                (api.ortune_chunk)(self.raw(), text_view(text), tokens, overlap, kind.as_ptr(), out)
            })
        }?;
        Ok(answer.json()?.list(|each| Chunk {
            range: each["begin"].count()..each["end"].count(),
            start_line: each["start_line"].count(),
            end_line: each["end_line"].count(),
        }))
    }
}

impl ImageEmbedder {
    /// Takes pictures as [`Tensor::rgb`] makes them.
    pub fn embed(&self, pictures: &[Tensor]) -> Result<Vectors> {
        let views = Vec::from_iter(pictures.iter().map(Tensor::view));
        // SAFETY: the arguments outlive the call.
        let answer = unsafe {
            Answer::new(|api, out| {
                (api.ortune_embed_images)(self.raw(), views.as_ptr(), views.len(), out)
            })
        }?;
        Ok(Vectors { matrix: Outputs::new(answer)["embeddings"].clone(), stats: Stats::default() })
    }
}

/// Each text's rows of the other tensors.
fn row_ranges(outputs: &Outputs) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + '_ {
    let offsets = outputs["offsets"].data::<i64>().expect("offsets are int64");
    offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

/// The vectors of one text's tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenMatrix<'a> {
    values: &'a [f32],
    dimensions: usize,
}

impl<'a> TokenMatrix<'a> {
    /// For vectors that were stored. Panics unless `values` is whole rows of `dimensions`.
    pub fn new(values: &'a [f32], dimensions: usize) -> Self {
        assert_eq!(values.len().checked_rem(dimensions), Some(0), "the values must be whole rows");
        Self { values, dimensions }
    }

    /// All vectors, one after the other.
    pub fn as_slice(&self) -> &'a [f32] {
        self.values
    }

    /// One for each token.
    pub fn rows(&self) -> ChunksExact<'a, f32> {
        self.values.chunks_exact(self.dimensions)
    }

    /// ColBERT's score: the sum of each query token's best dot product with a document's token.
    /// Panics if their dimensions differ.
    pub fn max_sim(&self, document: TokenMatrix) -> f32 {
        assert_eq!(self.dimensions, document.dimensions, "the vectors must be of one model");
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        self.rows()
            .filter_map(|asked| document.rows().map(|row| dot(asked, row)).reduce(f32::max))
            .sum()
    }
}

/// A [`TokenMatrix`] for each text.
#[derive(Clone, Debug)]
pub struct TokenVectors(Outputs, Stats);

impl TokenVectors {
    /// In the order of the texts.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = TokenMatrix<'_>> {
        let all = &self.0["vectors"];
        let (values, width) = (all.data().expect("vectors are float32"), all.shape()[1]);
        row_ranges(&self.0)
            .map(move |rows| TokenMatrix::new(&values[rows.start * width..rows.end * width], width))
    }

    /// The tokens, and which texts were cut.
    pub fn stats(&self) -> &Stats {
        &self.1
    }
}

impl TokenEmbedder {
    /// The texts are documents, unless the embedder's options say otherwise.
    pub fn embed<T: AsRef<str>>(&self, texts: &[T]) -> Result<TokenVectors> {
        self.embed_as(texts, "")
    }

    /// `kind` is as for [`Embedder::embed_as`].
    pub fn embed_as<T: AsRef<str>>(&self, texts: &[T], kind: &str) -> Result<TokenVectors> {
        // SAFETY: the handle is alive.
        let (outputs, stats) =
            unsafe { embed(self.raw(), |api| api.ortune_embed_tokens, texts, kind) }?;
        Ok(TokenVectors(outputs, stats))
    }
}

/// The terms of one text that have a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SparseVector<'a> {
    /// Their places in the vocabulary.
    pub indices: &'a [i32],
    /// Their weights.
    pub values: &'a [f32],
}

/// A [`SparseVector`] for each text.
#[derive(Clone, Debug)]
pub struct SparseVectors(Outputs, Stats);

impl SparseVectors {
    /// In the order of the texts.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = SparseVector<'_>> {
        let indices = self.0["indices"].data().expect("indices are int32");
        let values = self.0["values"].data().expect("weights are float32");
        row_ranges(&self.0).map(move |rows| SparseVector {
            indices: &indices[rows.clone()],
            values: &values[rows],
        })
    }

    /// The tokens, and which texts were cut.
    pub fn stats(&self) -> &Stats {
        &self.1
    }
}

impl SparseEmbedder {
    /// With the prompt that the embedder's options choose.
    pub fn embed<T: AsRef<str>>(&self, texts: &[T]) -> Result<SparseVectors> {
        self.embed_as(texts, "")
    }

    /// `kind` is as for [`Embedder::embed_as`].
    pub fn embed_as<T: AsRef<str>>(&self, texts: &[T], kind: &str) -> Result<SparseVectors> {
        // SAFETY: the handle is alive.
        let (outputs, stats) =
            unsafe { embed(self.raw(), |api| api.ortune_embed_sparse, texts, kind) }?;
        Ok(SparseVectors(outputs, stats))
    }
}
