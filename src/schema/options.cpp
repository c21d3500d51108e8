#include "schema/options.h"
