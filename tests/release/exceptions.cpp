// A release holds its own copy of the C++ library. An error must still look the same on both sides.

#include <ortune/context.h>
#include <ortune/error.h>
#include <ortune/model.h>

#include <exception>

int main() {
  try {
    const ortune::Context context;
    static_cast<void>(ortune::Model::open(context, "no such model.onnx"));
  } catch (const ortune::Error& error) {
    return error.code() == ortune::ErrorCode::not_found && std::uncaught_exceptions() == 0 ? 0 : 1;
  }
  return 2;
}
