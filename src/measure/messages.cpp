#include "measure/messages.h"

#include "base/channel.h"
#include "models/model_files.h"
#include "tasks/list.h"

namespace ortune {
namespace {

Json one_tensor_message(const Tensor& tensor) {
  return to_message(std::vector<Tensors>{Tensors{NamedTensor{"", tensor}}});
}

Tensor one_tensor_from(const Json& message) { return calls_from(message).at(0).at(0).tensor; }

struct ItemWriter {
  Json operator()(const Text& item) const {
    return {{"text", item.text}, {"query", nullable(item.query)}};
  }
  Json operator()(const TokenizedText& item) const {
    return {{"ids", item.ids}, {"untrusted", item.untrusted}};
  }
  Json operator()(const Picture& item) const {
    return {{"pixels", one_tensor_message(item.pixels)}, {"resized", item.resized}};
  }
  Json operator()(const Clip& item) const {
    return {{"samples", one_tensor_message(item.samples)}, {"generated", item.generated}};
  }
  Json operator()(const AudioStream& /*item*/) const {
    throw Error(ErrorCode::invalid_input, "a stream of audio cannot be timed",
                "it can be read only once", "pass clips");
  }
  Json operator()(const Tensors& item) const {
    return {{"call", to_message(std::vector<Tensors>{item})}};
  }
};

Item item_from(const Json& message) {
  if (message.contains("text")) {
    return Text{message.at("text"), optional_member<std::string>(message, "query")};
  }
  if (message.contains("ids")) return TokenizedText{message.at("ids"), message.at("untrusted")};
  if (message.contains("pixels")) {
    return Picture{one_tensor_from(message.at("pixels")), message.at("resized")};
  }
  if (message.contains("samples")) {
    return Clip{one_tensor_from(message.at("samples")), message.at("generated")};
  }
  return calls_from(message.at("call")).at(0);
}

}  // namespace

Json items_message(std::span<const Item> items) {
  Json message = Json::array();
  for (const Item& item : items) message.push_back(std::visit(ItemWriter(), item));
  return message;
}

std::vector<Item> items_from(const Json& message) {
  std::vector<Item> items;
  for (const Json& item : message) items.push_back(item_from(item));
  return items;
}

Json to_message(const Workload& workload) {
  return {{"model", to_message(workload.task->model())},
          {"request", workload.task->request()},
          {"items", items_message(workload.items)},
          {"rows", workload.rows},
          {"call_size", workload.call_size},
          {"callers", workload.callers}};
}

Workload workload_from(const Context& context, const Json& message) {
  const Model model = model_from(message.at("model"));
  return {.task = open_task(context, model, message.at("request")),
          .items = items_from(message.at("items")),
          .rows = message.at("rows"),
          .call_size = message.at("call_size"),
          .callers = message.at("callers")};
}

Json to_message(const GraphRun& run) {
  return {{"model", to_message(run.model)}, {"candidate", run.candidate},
          {"ranges", run.ranges},           {"cache", run.cache},
          {"mask", run.promises.mask},      {"pooling", nullable(run.promises.pooling)},
          {"tokens", run.promises.tokens},  {"reads_padding", run.promises.reads_padding},
          {"feeds", to_message(run.feeds)}};
}

GraphRun graph_run_from(const Json& message) {
  const ShapeRanges ranges = message.at("ranges");
  const Promises promises{message.at("mask"), optional_member<Pooling>(message, "pooling"),
                          message.at("tokens"), message.at("reads_padding")};
  return {.model = with_fixed_dimensions(model_from(message.at("model")), ranges),
          .candidate = message.at("candidate"),
          .ranges = ranges,
          .cache = message.at("cache"),
          .promises = promises,
          .feeds = calls_from(message.at("feeds"))};
}

}  // namespace ortune
