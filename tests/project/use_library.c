/* A user's program: built outside the project, against an installed libfrednet. */
#include <frednet.h>
#include <stdio.h>

int main(void) {
    frednet_error error;
    frednet_network *network = frednet_open(NULL, "CPU", NULL, 1, &error);
    if (!network) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%s, %d bands\n", frednet_version(), frednet_band_count(network));
    frednet_close(network);
    return 0;
}
