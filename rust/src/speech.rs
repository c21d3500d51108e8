//! Speech to text.

use crate::ffi::Answer;
use crate::json::Json;
use crate::model::task;
use crate::Result;

/// All audio is mono, from -1 to 1, at this many samples a second.
pub const SAMPLE_RATE: u32 = 16_000;

task! {
    /// Turns speech into text, with Whisper, a transducer such as Parakeet, or a CTC model.
    Transcriber, transcriber: ortune_transcriber, ortune_transcriber_new,
    ortune_transcriber_describe, ortune_transcriber_free
}

/// What was said in a clip.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// All of it.
    pub text: String,
    /// A code such as `en`, if the language is known.
    pub language: Option<String>,
    /// The length of the audio.
    pub seconds: f64,
    /// How many the model gave.
    pub tokens: usize,
    /// How often the model was cut off, in a loop or at its length limit, which may lose words.
    pub loops: usize,
    /// The stretches of speech, or with the option `timestamps` its sentences.
    pub segments: Vec<Segment>,
    /// Only with the option `words`.
    pub words: Option<Vec<Word>>,
}

/// A timed part of a [`Transcript`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// In seconds from the start of the audio.
    pub start: f64,
    /// As `start`.
    pub end: f64,
    /// With no spaces around it.
    pub text: String,
}

/// A timed word of a [`Transcript`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Word {
    /// In seconds from the start of the audio.
    pub start: f64,
    /// As `start`.
    pub end: f64,
    /// With its punctuation.
    pub text: String,
    /// The mean of its tokens'.
    pub probability: f64,
}

impl Transcriber {
    /// Takes mono samples from -1 to 1 at [`SAMPLE_RATE`], of any length.
    pub fn transcribe(&self, samples: &[f32]) -> Result<Transcript> {
        // SAFETY: the arguments outlive the call.
        let json = unsafe {
            Answer::new(|api, out| {
                (api.ortune_transcribe)(self.raw(), samples.as_ptr(), samples.len(), out)
            })
        }?
        .json()?;
        let word = |each: &Json| Word {
            start: each["start"].number(),
            end: each["end"].number(),
            text: each["text"].text(),
            probability: each["probability"].number(),
        };
        Ok(Transcript {
            text: json["text"].text(),
            language: json["language"].optional_text(),
            seconds: json["seconds"].number(),
            tokens: json["tokens"].count(),
            loops: json["loops"].count(),
            segments: json["segments"].list(|each| Segment {
                start: each["start"].number(),
                end: each["end"].number(),
                text: each["text"].text(),
            }),
            words: (!json["words"].is_null()).then(|| json["words"].list(word)),
        })
    }
}
