#include "tasks/tensors/options.h"

#include "schema/schema.h"

namespace ortune {

template <>
const Schema& schema_of<TensorsTaskOptions>() {
  static const TensorsTaskOptions o;
  static const Schema schema("Tensors", &o, {});
  return schema;
}

}  // namespace ortune
