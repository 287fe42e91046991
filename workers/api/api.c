#include "workers/api/api.h"

#include <unistd.h>

int api_main(void)
{
    for (char bytes[4096]; read(API_CHANNEL_FD, bytes, sizeof bytes) > 0;)
        continue;
    return 0;
}
