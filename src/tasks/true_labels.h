#pragma once

// The labels that a user gives a classifier's inputs, and its accuracy against them.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tasks/classes.h"
#include "tasks/item.h"

namespace ortune {

/// Throws Error (`invalid_argument`) unless the model picks one class out of several.
void require_one_class_each(const Classes& classes);

/// The class that each label names: by its name or id, then without regard to case or `_`, then by
/// one of the comma-separated parts of a name, and last by index. Throws Error (`invalid_input`)
/// for a label that is blank, or that names no class or several.
std::vector<std::size_t> classes_named(const Classes& classes, std::span<const std::string> labels);

/// `accuracy`, `reference_accuracy` and `accuracy_loss`. An input's loss is 1 if only the reference
/// is right about it, and -1 if only `actual` is. Each of `items` has a true class.
Measured measure_accuracy(const Classes& classes, std::span<const Item> items,
                          const Results& reference, const Results& actual);

}  // namespace ortune
