#include "server/roster.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "server/eager_release.h"
#include "tasks/identity.h"

namespace ortune::server {
namespace {

/// Logs and reports to `shared`, but is cancelled by `token`.
Context context_of(const Context& shared, const CancelToken& token) {
  ContextOptions own = shared.options();
  own.cancel = token;
  own.log = [shared](LogLevel level, std::string_view text) { shared.log(level, text); };
  own.progress = [shared](const Progress& progress) { shared.report(progress); };
  return Context(std::move(own));
}

bool runs_on_device(const Configuration& configuration) {
  // Only a plan knows of the providers of further modules.
  if (configuration.plan && !configuration.plan->device.empty()) return true;
  return std::ranges::any_of(configuration.providers, [](const std::string& provider) {
    return provider.substr(0, provider.find(':')) != "cpu";
  });
}

void check_names(const Models& models) {
  std::set<std::string> names;
  for (const auto& model : models) {
    if (names.insert(model->entry.name).second) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("two models are called `{}`", model->entry.name),
                "requests could not tell them apart",
                "give one a name of its own, as `NAME=MODEL` or `[serve.NAME]`");
  }
}

/// Null if there is none.
std::shared_ptr<Served> served_named(const Models& models, const std::string& name) {
  const auto found =
      std::ranges::find(models, name, [](const auto& each) { return each->entry.name; });
  return found == models.end() ? nullptr : *found;
}

}  // namespace

Roster::Roster(Context context, std::vector<ModelEntry> entries, const ServerOptions& options)
    : context_(std::move(context)), options_(options) {
  Models models;
  for (ModelEntry& entry : entries) models.push_back(adopt(std::move(entry)));
  swap_in(std::move(models));
}

/// The last to let go of a model may be one of its own threads, which freeing it would join. So a
/// thread apart does that.
std::shared_ptr<Served> Roster::adopt(ModelEntry entry) {
  auto owned = std::make_unique<Served>(std::move(entry));
  const auto unused = std::make_shared<std::promise<void>>();
  std::shared_ptr<Served> shared(owned.get(), [unused](Served* /*model*/) { unused->set_value(); });
  keepers_.remove_if([](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  keepers_.push_back(std::async(std::launch::async,
                                [model = std::move(owned), end = unused->get_future()]() mutable {
                                  end.wait();
                                  const EagerRelease releasing;
                                  model.reset();
                                }));
  return shared;
}

std::shared_ptr<const Models> Roster::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void Roster::swap_in(Models models) {
  check_names(models);
  auto next = std::make_shared<const Models>(std::move(models));
  const std::scoped_lock lock(mutex_);
  current_.swap(next);
}

BatcherOptions Roster::batching_of(const ModelEntry& entry) const {
  BatcherOptions batching = entry.batching.value_or(options_.batching);
  batching.max_result = options_.limits.result;
  return batching;
}

std::string Roster::identity_of(const ModelEntry& entry) const {
  const BatcherOptions batching = batching_of(entry);
  return fmt::format("{} {} {} {} {}", load_identity(context_, *entry.task, entry.load),
                     entry.alias, batching.max_batch, batching.max_queue,
                     batching.max_wait.count());
}

void Roster::load(Served& model) {
  const Context own = context_of(context_, loading_);
  own.throw_if_cancelled();
  // Taken first, so that a change during the load is noticed by the next reload.
  if (model.identity.empty()) model.identity = identity_of(model.entry);
  model.service = std::make_unique<Service>(own, model.entry, batching_of(model.entry));
  model.token_states = std::make_unique<TokenStates>(own, model.entry, batching_of(model.entry));
  model.signature = signature_of(*model.service);
  try {
    if (options_.explain) model.placement = options_.explain(own, model.entry);
  } catch (const Error& error) {
    context_.log(LogLevel::debug, error.what());
  }
  const std::scoped_lock lock(mutex_);
  own.throw_if_cancelled();
  loading_ = {};  // The model keeps its token, so stop() must no longer reach it.
  model.health = std::make_unique<Health>(context_, model.entry.name, model.service->check(),
                                          runs_on_device(model.service->loaded().configuration()));
  model.loaded = true;
}

void Roster::load() {
  const auto models = current();
  for (const auto& model : *models) load(*model);
}

/// The listing's models, loaded: those of `old` where nothing has changed.
Models Roster::renewed(const Listing& listing, const Models& old) {
  Models models;
  for (ModelEntry& entry : listing.open()) {
    std::string identity = identity_of(entry);
    std::shared_ptr<Served> model = served_named(old, entry.name);
    if (!model || !model->is_ready() || model->identity != identity) {
      const bool by_token = model && model->token_states && model->token_states->is_loaded();
      model = adopt(std::move(entry));
      model->identity = std::move(identity);
      load(*model);
      if (by_token) model->token_states->prepare();
    }
    models.push_back(std::move(model));
  }
  return models;
}

Reloaded Roster::reload(const std::vector<Listing>& listings) {
  const EagerRelease releasing;
  const auto old = current();
  Models next;
  Reloaded outcome;
  for (const Listing& listing : listings) {
    try {
      std::ranges::move(renewed(listing, *old), std::back_inserter(next));
    } catch (const std::exception& error) {
      context_of(context_, loading_).throw_if_cancelled();
      const auto stays = [&](const auto& each) {
        return (each->entry.alias.empty() ? each->entry.name : each->entry.alias) == listing.name;
      };
      std::ranges::copy_if(*old, std::back_inserter(next), stays);
      outcome.failed.push_back({listing.name, error.what(), std::ranges::any_of(*old, stays)});
    }
  }
  for (const auto& model : next) {
    if (served_named(*old, model->entry.name) != model) outcome.loaded.push_back(model->entry.name);
  }
  for (const auto& model : *old) {
    if (!served_named(next, model->entry.name)) outcome.removed.push_back(model->entry.name);
  }
  swap_in(std::move(next));
  return outcome;
}

void Roster::stop() {
  const std::scoped_lock lock(mutex_);
  loading_.cancel();
}

}  // namespace ortune::server
