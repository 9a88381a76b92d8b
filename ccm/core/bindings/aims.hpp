// `Options` of `engine.py` as an `Aim`.
#pragma once

#include <nanobind/nanobind.h>

#include "local/anytime.hpp"

namespace ccm {

inline Aim aim_of(nanobind::handle options, Choice hint = {}) {
    return {.gap = nanobind::cast<double>(options.attr("gap")),
            .has_fallback = nanobind::cast<bool>(options.attr("has_fallback")),
            .hint = hint};
}

}  // namespace ccm
