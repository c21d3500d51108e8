#pragma once

// The layout of a model's files, which is the same in a folder and in a Hub repository.

#include <array>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "models/model_files.h"

namespace ortune {

/// Side files. Older releases of ortune downloaded only the first kBasicFiles of them.
inline constexpr std::array kModelFiles = {"config.json",
                                           "tokenizer.json",
                                           "tokenizer_config.json",
                                           "preprocessor_config.json",
                                           "special_tokens_map.json",
                                           "added_tokens.json",
                                           "chat_template.jinja",
                                           "processor_config.json",
                                           "onnx_config.json",
                                           "artifact.metadata"};
inline constexpr std::size_t kBasicFiles = 4;
/// The first releases of sentence-transformers wrote `sentence_FAMILY_config.json`.
inline constexpr std::array kSentenceFamilies = {"bert",   "roberta",     "distilbert", "camembert",
                                                 "albert", "xlm-roberta", "xlnet"};
inline constexpr const char* kGenerationFile = "generation_config.json";
inline constexpr std::array kSentenceFiles = {"modules.json", "sentence_bert_config.json",
                                              "config_sentence_transformers.json"};

/// The files of the sentence-transformers modules that `folder`'s modules.json lists, whether or
/// not they exist.
std::vector<std::string> module_files(const std::filesystem::path& folder);

/// Other names and places of sentence_bert_config.json, in older models.
std::vector<std::string> older_sentence_files(const std::filesystem::path& folder);

/// The side files (configuration, tokenizer and the like) that exist in `folder`.
std::vector<std::string> side_files_in(const std::filesystem::path& folder);

/// Whether a file at the top of a model is its licence or its card.
bool is_notice(std::string_view file);

/// Lists graphs at most two folders deep, so that passing `/` does not search the whole disk.
std::vector<std::string> list_graphs(const std::filesystem::path& root);

std::vector<std::string> module_names(const std::vector<std::string>& files);

/// The file that `options` pick, by its name or by its module's; empty if they pick none.
std::string wanted_graph(std::string_view name, const std::vector<std::string>& files,
                         const ModelOptions& options);

/// Whether this text of a config.json is that of a Whisper model.
bool is_whisper(std::string_view config);

/// The files in which a transducer or a CTC model may list its tokens, if the graph is part of one.
std::vector<const char*> token_lists_for(const GraphInfo& graph);

/// The default graph of a model that has several: the encoder of Whisper or a transducer, or the
/// picture tower of two. Empty for other models. `config` is called only if there is an encoder.
std::string leading_graph(const std::vector<std::string>& files,
                          const std::function<std::string()>& config);

/// Picks the graph from `files` (relative paths with `/`): `wanted` if given, else the conventional
/// one, else the only one. `origin` is the Hub id or folder, which names the folder in a hint.
std::string choose_graph(std::string_view name, std::string_view origin,
                         const std::vector<std::string>& files, std::string_view wanted);

/// The folders that may hold the side files of `graph`: its own, then each one up to the root.
std::vector<std::filesystem::path> side_folders(const std::filesystem::path& root,
                                                const std::filesystem::path& graph);

/// The files of a model given by the path of a graph or of a folder.
ModelFiles find_local_model(std::string_view source, const ModelOptions& options);

}  // namespace ortune
