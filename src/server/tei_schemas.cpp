#include "server/tei.h"

namespace ortune::server {
namespace {

constexpr std::string_view kTeiSchemas = R"({
"Inputs": {"anyOf": [
  {"type": "string"},
  {"type": "array", "minItems": 1, "items": {"type": "string"}},
  {"$ref": "#/components/schemas/Tokens"},
  {"type": "array", "minItems": 1, "items": {"$ref": "#/components/schemas/Tokens"}}]},
"Embed": {"required": ["inputs"], "properties": {
  "inputs": {"$ref": "#/components/schemas/Inputs"},
  "normalize": {"description": "Scale vectors to length 1", "type": "boolean", "default": true},
  "encoding_format": {"const": "float"},
  "dimensions": {"type": "integer", "minimum": 1}}},
"EmbedPlain": {"required": ["inputs"], "properties": {
  "inputs": {"$ref": "#/components/schemas/Inputs"}}},
"Similarity": {"required": ["inputs"], "properties": {
  "dimensions": {"type": "integer", "minimum": 1},
  "inputs": {"type": "object", "required": ["source_sentence", "sentences"], "additionalProperties": false, "properties": {
    "source_sentence": {"type": "string"},
    "sentences": {"type": "array", "minItems": 1, "items": {"type": "string"}}}}}},
"RerankTexts": {"required": ["query", "texts"], "properties": {
  "query": {"type": "string", "minLength": 1},
  "texts": {"type": "array", "minItems": 1, "items": {"type": "string"}},
  "instruction": {"type": "string"},
  "raw_scores": {"description": "Give logits instead of scores from 0 to 1", "type": "boolean"},
  "return_text": {"type": "boolean"}}},
"Sequence": {"description": "One text, or a pair of texts",
  "type": "array", "minItems": 1, "maxItems": 2, "items": {"type": "string"}},
"Predict": {"required": ["inputs"], "properties": {
  "raw_scores": {"description": "Give logits instead of probabilities", "type": "boolean"},
  "inputs": {"anyOf": [
    {"type": "string"},
    {"$ref": "#/components/schemas/Sequence"},
    {"type": "array", "minItems": 1, "items": {"$ref": "#/components/schemas/Sequence"}}]}}},
"AnyOfTei": {"anyOf": [
  {"$ref": "#/components/schemas/Embed"},
  {"$ref": "#/components/schemas/Similarity"},
  {"$ref": "#/components/schemas/RerankTexts"},
  {"$ref": "#/components/schemas/Predict"}]},
"Tokenize": {"required": ["inputs"], "properties": {
  "inputs": {"anyOf": [{"type": "string"}, {"type": "array", "minItems": 1, "items": {"type": "string"}}]},
  "add_special_tokens": {"type": "boolean", "default": true}}},
"Ids": {"type": "array", "items": {"type": "integer", "minimum": 0}},
"Decode": {"required": ["ids"], "properties": {
  "ids": {"anyOf": [
    {"$ref": "#/components/schemas/Ids"},
    {"type": "array", "items": {"$ref": "#/components/schemas/Ids"}}]},
  "skip_special_tokens": {"type": "boolean", "default": true}}},
"List": {"type": "array"},
"Strings": {"type": "array", "items": {"type": "string"}},
"Numbers": {"type": "array", "items": {"type": "number"}},
"Vectors": {"type": "array", "items": {"$ref": "#/components/schemas/Numbers"}},
"TokenVectors": {"type": "array", "items": {"$ref": "#/components/schemas/Vectors"}},
"SparseVectors": {"type": "array", "items": {"type": "array", "items": {
  "type": "object", "required": ["index", "value"], "properties": {
  "index": {"type": "integer"},
  "value": {"type": "number"}}}}},
"Ranks": {"type": "array", "items": {"type": "object", "required": ["index", "score"], "properties": {
  "index": {"type": "integer"},
  "score": {"type": "number"},
  "text": {"type": "string"}}}},
"Classes": {"type": "array", "items": {"type": "object", "required": ["label", "score"], "properties": {
  "label": {"type": "string"},
  "score": {"type": "number"}}}},
"Predictions": {"anyOf": [
  {"$ref": "#/components/schemas/Classes"},
  {"type": "array", "items": {"$ref": "#/components/schemas/Classes"}}]},
"TokenLists": {"type": "array", "items": {"type": "array", "items": {
  "type": "object", "required": ["id", "text", "special", "start", "stop"], "properties": {
  "id": {"type": "integer"},
  "text": {"type": "string"},
  "special": {"type": "boolean"},
  "start": {"description": "In bytes of UTF-8", "type": ["integer", "null"]},
  "stop": {"type": ["integer", "null"]}}}}},
"Info": {"type": "object", "required": ["model_id", "model_dtype", "served_model_name", "model_type",
  "max_concurrent_requests", "max_input_length", "max_batch_tokens", "max_client_batch_size",
  "auto_truncate", "tokenization_workers", "version", "fingerprint"]}
})";

}  // namespace

Json tei_schemas() {
  Json schemas = parse_json(kTeiSchemas);
  const auto share = [&](std::initializer_list<const char*> requests, std::string_view fields) {
    for (const char* name : requests) {
      schemas[name].update({{"type", "object"}, {"additionalProperties", false}});
      schemas[name]["properties"].update(parse_json(fields));
    }
  };
  share({"Embed", "EmbedPlain", "Similarity", "RerankTexts", "Predict"}, R"({
    "model": {"type": "string"},
    "truncate": {"type": "boolean"},
    "truncation_direction": {"enum": ["left", "Left", "right", "Right"]},
    "parameters": {"description": "May hold any of the other fields", "type": "object"}})");
  share({"Tokenize", "Decode"}, R"({"model": {"type": "string"}})");
  share({"Embed", "EmbedPlain", "Similarity", "Tokenize"}, R"({
    "input_type": {"enum": ["query", "search_query", "document", "passage", "search_document"]},
    "prompt_name": {"type": "string"}})");
  return schemas;
}

}  // namespace ortune::server
