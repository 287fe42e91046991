#pragma once

#define TURNQ_VERSION "0.1.0"
