//! A user's program for tests/integration/test_rust.py: `tasks TASK MODEL OPTIONS INPUT...`
//! prints the task's result as a Python literal. A picture or a clip is a file of raw values.

use std::fmt::Debug;
use std::fs;

use ortune::{Inputs, Model, Options, Prediction, Result, Stats, Tensor};

fn show(value: impl Debug) {
    println!("{value:?}");
}

fn stats(stats: &Stats) -> (usize, &[usize]) {
    (stats.tokens, &stats.truncated)
}

fn show_classes(all: Vec<Vec<Prediction>>) {
    let row =
        |each: Prediction| (each.index, each.label.unwrap_or_default(), each.score, each.logit);
    show(Vec::from_iter(all.into_iter().map(|each| Vec::from_iter(each.into_iter().map(row)))));
}

fn pictures(files: &[String]) -> Vec<Tensor<'static>> {
    files.iter().map(|file| Tensor::rgb(fs::read(file).unwrap(), 40, 30)).collect()
}

fn floats(file: &str) -> Vec<f32> {
    let bytes = fs::read(file).unwrap();
    bytes.chunks(4).map(|each| f32::from_ne_bytes(each.try_into().unwrap())).collect()
}

fn run(task: &str, source: &str, options: &str, inputs: &[String]) -> Result<()> {
    let model = Model::open(source)?;
    match task {
        "embed" => {
            let embedder = model.embedder(options)?;
            let vectors = embedder.embed(inputs)?;
            show((Vec::from_iter(vectors.rows()), stats(vectors.stats()), embedder.fingerprint()?));
        }
        "chunk" => {
            let text = &inputs[0];
            let chunks = model.embedder(options)?.chunk(text, 7, 0, "")?.into_iter();
            show(Vec::from_iter(chunks.map(|c| (&text[c.range], c.start_line, c.end_line))));
        }
        "tokens" => {
            let embedder = model.token_embedder(options)?;
            let (asked, documents) =
                (embedder.embed_as(&inputs[..1], "query")?, embedder.embed(&inputs[1..])?);
            let query = asked.iter().next().unwrap();
            show(Vec::from_iter(
                documents.iter().map(|each| (Vec::from_iter(each.rows()), query.max_sim(each))),
            ));
        }
        "sparse" => {
            let vectors = model.sparse_embedder(options)?.embed(inputs)?;
            show(Vec::from_iter(vectors.iter().map(|each| (each.indices, each.values))));
        }
        "rerank" => {
            let ranked = model.reranker(options)?.rank(&inputs[0], &inputs[1..])?;
            show(Vec::from_iter(ranked.iter().map(|each| (each.index, each.score, each.logit))));
        }
        "classify_texts" => show_classes(model.text_classifier(options)?.classify(inputs, 2)?),
        "classify" => show_classes(model.classifier(options)?.classify(&pictures(inputs), 2)?),
        "embed_images" => {
            show(Vec::from_iter(model.image_embedder(options)?.embed(&pictures(inputs))?.rows()));
        }
        "detect" => {
            let found = model.detector(options)?.detect(&pictures(inputs))?.remove(0).into_iter();
            show(Vec::from_iter(found.map(|d| (d.index, d.label.unwrap(), d.score, d.bounds))));
        }
        "transcribe" => {
            let said = model.transcriber(options)?.transcribe(&floats(&inputs[0]))?;
            let words = said.words.unwrap_or_default();
            show((
                said.text.as_bytes(),
                (said.language.unwrap_or_default(), said.seconds, said.tokens, said.loops),
                Vec::from_iter(said.segments.iter().map(|s| (s.start, s.end, s.text.as_bytes()))),
                Vec::from_iter(
                    words.iter().map(|w| (w.start, w.end, w.text.as_bytes(), w.probability)),
                ),
            ));
        }
        "session" => {
            let x = floats(&inputs[0]);
            let outputs =
                model.session(options)?.run(&[("x", Tensor::new(&x, &[x.len() / 64, 64]))])?;
            show((
                outputs["y"].shape(),
                outputs["y"].data::<f32>()?,
                outputs["label"].data::<i64>()?,
            ));
        }
        "tune_texts" => {
            let report = model.tune(inputs, std::time::Duration::from_secs(2))?;
            show((report, model.embedder(Options::new().set("accuracy", "fast"))?.describe()?));
        }
        "explain_images" => show(model.explain(&Inputs::images(&pictures(inputs)), options)?),
        "explain_clips" => show(model.explain(&Inputs::clips(&[floats(&inputs[0])]), options)?),
        "reports" => show([
            ortune::version()?,
            model.inspect()?,
            model.context().doctor(Some(&model), options)?,
            model.context().install_runtime("", "")?,
        ]),
        _ => panic!("there is no task {task}"),
    }
    Ok(())
}

fn main() {
    let args = Vec::from_iter(std::env::args().skip(1));
    if let Err(error) = run(&args[0], &args[1], &args[2], &args[3..]) {
        eprintln!("{:?}: {error}", error.kind());
        std::process::exit(1);
    }
}
