#include <fmt/format.h>

#include "base/strings.h"
#include "ortune/version.h"
#include "server/routes.h"
#include "server/tei.h"

namespace ortune::server {
namespace {

constexpr std::string_view kSchemas = R"({
"Embeddings": {"type": "object", "required": ["input"], "additionalProperties": false, "properties": {
  "model": {"type": "string"},
  "user": {"type": "string"},
  "input_type": {"enum": ["query", "search_query", "document", "passage", "search_document"]},
  "prompt_name": {"type": "string"},
  "truncate": {"type": "boolean"},
  "input": {"anyOf": [
    {"type": "string"},
    {"type": "array", "minItems": 1, "items": {"type": "string"}},
    {"$ref": "#/components/schemas/Tokens"},
    {"type": "array", "minItems": 1, "items": {"$ref": "#/components/schemas/Tokens"}}]},
  "encoding_format": {"enum": ["float", "base64"]},
  "dimensions": {"type": "integer", "minimum": 1}}},
"Tokens": {"description": "Ids of the model's own tokenizer, with its special tokens",
  "type": "array", "minItems": 1, "items": {"type": "integer", "minimum": 0}},
"Truncated": {"description": "The indices of the texts that were cut to the model's length",
  "type": "array", "items": {"type": "integer"}},
"EmbeddingList": {"type": "object",
  "required": ["object", "data", "model", "usage", "fingerprint", "truncated"], "properties": {
  "fingerprint": {"type": "string"},
  "truncated": {"$ref": "#/components/schemas/Truncated"},
  "data": {"type": "array", "items": {"type": "object", "required": ["index", "embedding"], "properties": {
    "index": {"type": "integer"},
    "embedding": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "number"}}]}}}},
  "usage": {"type": "object", "required": ["prompt_tokens", "total_tokens"]}}},
"Transcription": {"type": "object", "required": ["file"], "additionalProperties": false, "properties": {
  "prompt": {"type": "string"},
  "temperature": {"const": 0},
  "stream": {"description": "Answer with server-sent events", "type": "boolean"},
  "chunking_strategy": {"const": "auto"},
  "timestamp_granularities[]": {"enum": ["segment", "word"]},
  "model": {"type": "string"},
  "file": {"type": "string", "format": "binary"},
  "language": {"type": "string"},
  "response_format": {"enum": ["json", "text", "verbose_json", "srt", "vtt"]}}},
"Transcript": {"type": "object", "required": ["text", "loops", "fingerprint"], "properties": {
  "loops": {"description": "How often the model repeated itself and was cut off", "type": "integer"}}},
"Rerank": {"type": "object", "required": ["query", "documents"], "additionalProperties": false, "properties": {
  "user": {"type": "string"},
  "priority": {"type": "integer"},
  "truncate": {"type": "boolean"},
  "rank_fields": {"const": ["text"]},
  "max_chunks_per_doc": {"const": 1},
  "max_tokens_per_doc": {"type": "integer", "minimum": 1},
  "model": {"type": "string"},
  "query": {"type": "string", "minLength": 1},
  "documents": {"type": "array", "minItems": 1, "items": {"anyOf": [
    {"type": "string"},
    {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}]}},
  "top_n": {"type": "integer", "minimum": 0},
  "return_documents": {"type": "boolean"}}},
"Ranking": {"type": "object", "required": ["id", "model", "results", "fingerprint", "truncated"], "properties": {
  "fingerprint": {"type": "string"},
  "truncated": {"$ref": "#/components/schemas/Truncated"},
  "results": {"type": "array", "items": {"type": "object",
    "required": ["index", "relevance_score", "logit"], "properties": {
    "relevance_score": {"type": "number", "minimum": 0, "maximum": 1},
    "logit": {"type": "number"}}}}}},
"Tensor": {"type": "object", "required": ["name", "datatype", "shape"], "additionalProperties": false, "properties": {
  "name": {"type": "string"},
  "datatype": {"enum": ["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32",
                        "INT64", "FP16", "BF16", "FP32", "FP64", "BYTES"]},
  "shape": {"type": "array", "items": {"type": "integer", "minimum": 0}},
  "data": {"type": "array"},
  "parameters": {"type": "object", "additionalProperties": false, "properties": {"binary_data_size": {"type": "integer"}}}}},
"Infer": {"type": "object", "required": ["inputs"], "additionalProperties": false, "properties": {
  "id": {"type": "string"},
  "model_name": {"type": "string"},
  "parameters": {"type": "object", "additionalProperties": false, "properties": {
    "binary_data_output": {"type": "boolean"},
    "priority": {"type": "integer"},
    "timeout": {"type": "integer"},
    "dimensions": {"description": "For embedding", "type": "integer", "minimum": 1},
    "input_type": {"description": "For embedding", "type": "string"},
    "prompt_name": {"description": "For embedding", "type": "string"},
    "truncate": {"description": "For texts", "type": "boolean"}}},
  "inputs": {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}},
  "outputs": {"type": "array", "items": {"type": "object", "required": ["name"], "additionalProperties": false, "properties": {
    "name": {"type": "string"},
    "parameters": {"type": "object", "additionalProperties": false, "properties": {"binary_data": {"type": "boolean"}}}}}}}},
"Inferred": {"type": "object", "required": ["model_name", "outputs"], "properties": {
  "parameters": {"type": "object", "required": ["fingerprint"]},
  "outputs": {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}}}},
"Model": {"type": "object", "required": ["id", "object", "created", "owned_by", "task"], "properties": {
  "fingerprint": {"description": "Absent while the model is loading", "type": "string"}}},
"ModelList": {"type": "object", "required": ["object", "data"], "properties": {
  "data": {"type": "array", "items": {"$ref": "#/components/schemas/Model"}}}},
"ModelMetadata": {"type": "object",
  "required": ["name", "versions", "platform", "parameters", "inputs", "outputs"], "properties": {
  "parameters": {"type": "object", "required": ["fingerprint"]}}},
"ModelReadiness": {"type": "object", "required": ["name", "ready", "fingerprint"]},
"ModelConfig": {"type": "object", "required": ["name", "max_batch_size", "input", "output", "parameters"]},
"Object": {"type": "object"},
"Error": {"type": "object", "properties": {"error": {"anyOf": [
  {"type": "string"},
  {"type": "object", "required": ["message", "type", "param", "code"]}]}}}
})";

Json content_of(const char* schema, const char* type = "application/json") {
  Json content;
  content[type]["schema"]["$ref"] = fmt::format("#/components/schemas/{}", schema);
  return content;
}

Json operation_document(const Route& each) {
  const std::string_view path = each.path;
  Json operation{{"summary", each.summary}};
  Json& success = operation["responses"]["200"] = {{"description", "Done"}};
  if (each.response != nullptr) success["content"] = content_of(each.response);
  if (each.other_type != nullptr) success["content"][each.other_type] = Json::object();
  operation["responses"]["default"] = {{"description", "Refused; 429 and 503 have Retry-After"},
                                       {"content", content_of("Error")}};
  if (each.request != nullptr) {
    const char* type = path.starts_with("/v1/audio") ? "multipart/form-data" : "application/json";
    operation["requestBody"] = {{"required", true}, {"content", content_of(each.request, type)}};
  }
  if (path.find('{') != std::string_view::npos) {
    operation["parameters"][0] = {
        {"name", "model"}, {"in", "path"}, {"required", true}, {"schema", {{"type", "string"}}}};
  }
  for (Json& response : operation["responses"]) {
    response["headers"]["X-Request-Id"] = {{"description", "As in the request log"},
                                           {"schema", {{"type", "string"}}}};
  }
  if (each.infer != nullptr || contains(path, "{model}") || path == "/info") {
    for (Json& response : operation["responses"]) {
      response["headers"][kFingerprintHeader] = {
          {"description", "Changes when the answers do. A refusal has it if its model is known"},
          {"schema", {{"type", "string"}}}};
    }
  }
  if (is_health_check(path)) operation["security"] = Json::array();
  return operation;
}

}  // namespace

HttpResponse openapi_document(const Incoming& /*in*/) {
  static const std::string text = [] {
    Json document{{"openapi", "3.1.0"}, {"info", {{"title", "ortune"}, {"version", version()}}}};
    document["components"]["schemas"] = parse_json(kSchemas);
    document["components"]["schemas"].update(tei_schemas());
    document["components"]["securitySchemes"]["key"] = {{"type", "http"}, {"scheme", "bearer"}};
    document["security"] = parse_json(R"([{}, {"key": []}])");
    for (const Route& each : all_routes()) {
      document["paths"][each.path][ascii_lower(each.method())] = operation_document(each);
    }
    return dump_json(document, 1);
  }();
  return {200, text};
}

}  // namespace ortune::server
