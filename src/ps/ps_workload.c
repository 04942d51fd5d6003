#include "src/ps/ps_workload.h"

#include "src/ps/completion.h"
#include "src/ps/heter/heter.h"
#include "src/ps/server/disk.h"
#include "src/ps/server/failover_manager.h"
#include "src/ps/server/server.h"
#include "src/ps/trainer/trainer.h"

static struct node *create_node(const struct workload *workload, struct node identity)
{
    struct node *(*const constructors[])(struct node) = {
        [ROLE_SERVER] = server_create,
        [ROLE_TRAINER] = trainer_create,
        [ROLE_HETER] = heter_create,
        [ROLE_STANDBY] = server_create,
        [ROLE_MANAGER] = workload->job->is_elastic ? workload->job->mode->create_manager
                                                   : failover_manager_create};
    ASSERT_ROWS(constructors, ROLE_COUNT);
    return constructors[cluster_role(&workload->cluster, identity.id)](identity);
}

static void destroy_disk(struct disk *disk)
{
    disk_truncate(disk, 0);
    free(disk);
}

struct workload ps_workload(const struct job *job)
{
    return (struct workload){.job = job,
                             .protocol = &PS_PROTOCOL,
                             .cluster = job->cluster,
                             .retransmits = job->runtime == RUNTIME_PADDLE2,
                             .hubs = job->cluster.servers,
                             .step_cost = job->model->parameter_count,
                             .create_node = create_node,
                             .create_completion = ps_completion_create,
                             .destroy_disk = destroy_disk};
}
