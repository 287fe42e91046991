#pragma once

#define TURNQ_VERSION "0.1.0"
#define TURNQ_DATE "2027-01-04"
