/* Does what allreduce.c does, over PMI-2 alone, through the library that Slurm ships. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) \
    if (!(condition)) fprintf(stderr, "failed: %s\n", #condition), exit(1)

int main(int argc, char **argv) {
    int spawned, size, rank, application, found, length;
    char job[256], key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN], nodes[1024] = "";
    const char *node = getenv("SLURMD_NODENAME");
    MUST(!PMI2_Init(&spawned, &size, &rank, &application));
    MUST(!PMI2_Job_GetId(job, sizeof job));
    if (argc > 1 && rank == size - 1) {
        if (!strcmp(argv[1], "abort")) PMI2_Abort(1, "on purpose");
        exit(0);
    }

    MUST(!PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found) && found);
    if (!strcmp(getenv("SLURM_LOCALID"), "0")) MUST(!PMI2_Info_PutNodeAttr("name", node));
    MUST(!PMI2_Info_GetNodeAttr("name", value, sizeof value, &found, 1) && found);
    MUST(!strcmp(value, node));

    sprintf(key, "rank%d", rank);
    sprintf(value, "%d %s", (rank + 1) * 250000, node);
    MUST(!PMI2_KVS_Put(key, value));
    MUST(!PMI2_KVS_Fence());
    long sum = 0;
    for (int r = 0; r < size; r++) {
        char *name;
        sprintf(key, "rank%d", r);
        MUST(!PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length));
        sum += strtol(value, &name, 10);
        strcat(nodes, name);
    }
    if (rank == 0) printf("%ld%s\n", sum, nodes);
    return PMI2_Finalize();
}
