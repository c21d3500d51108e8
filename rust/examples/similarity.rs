//! Prints how alike the first text is to each of the others:
//! `cargo run --example similarity -- hf:Xenova/all-MiniLM-L6-v2 "a small dog" "a puppy" "tax law"`

use std::process::ExitCode;

fn compare(model: &str, texts: &[String]) -> Result<(), ortune::Error> {
    let embedder = ortune::Model::open(model)?.embedder(r#"{"normalize": true}"#)?;
    let vectors = embedder.embed(texts)?;
    let first = vectors.rows().next().unwrap_or_default();
    for (vector, text) in vectors.rows().zip(texts).skip(1) {
        let cosine: f32 = first.iter().zip(vector).map(|(a, b)| a * b).sum();
        println!("{cosine:.4}\t{text}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args.len() < 3 {
        eprintln!("usage: similarity MODEL TEXT TEXT...");
        return ExitCode::from(2);
    }
    match compare(&args[0], &args[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
