#pragma once

#include "ortune/context.h"
#include "store/requests.h"

namespace ortune {

TextResponse fetch_text(const Context& context, const TextRequest& request);
bool is_in_place(const FileRequest& request);
int fetch_file(const Context& context, const FileRequest& request);

/// Downloads a file whose size and hash are not known. Returns the HTTP status.
int fetch_unknown(const Context& context, const std::string& url, const std::filesystem::path& file,
                  const std::string& label);

}  // namespace ortune
