// A training job's traffic in SimGrid's flow model, where transfers share each link max-min fairly.
// Every node has a link in each direction, and so has every rack. It prints the simulated seconds
// that the job takes.
//
// usage: simgrid_flows sync|async|allreduce TRAINERS SERVERS STEPS BYTES COMPUTE LATENCY BANDWIDTH
//                      UPLINK RACK...
// Times are in seconds and rates in bytes a second. There is a RACK for each node, servers first.
#include <simgrid/s4u.hpp>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace sg = simgrid::s4u;

static std::string mode;
static int trainers, servers, steps;
static double bytes, compute;
static std::vector<sg::Host *> hosts;
static sg::BarrierPtr barrier;

static void exchange_with_servers(sg::Host *trainer, bool is_push)
{
    std::vector<sg::CommPtr> flows;
    for (int s = 0; s < servers; s++)
        flows.push_back(sg::Comm::sendto_async(is_push ? trainer : hosts[s],
                                               is_push ? hosts[s] : trainer, bytes / servers));
    sg::Comm::wait_all(flows);
    if (mode == "sync") barrier->wait();
}

static void go_round_the_ring(int t)
{
    static int chunk;
    sg::Mailbox *own = sg::Mailbox::by_name(std::to_string(t));
    sg::Mailbox *next = sg::Mailbox::by_name(std::to_string((t + 1) % trainers));
    for (int hop = 0; hop < 2 * (trainers - 1); hop++) {
        const sg::CommPtr sent = next->put_async(&chunk, bytes / trainers);
        own->get<int>();
        sent->wait();
    }
}

static void train(int t)
{
    sg::Host *host = hosts[servers + t];
    for (int step = 0; step < steps; step++) {
        if (mode == "async") exchange_with_servers(host, false);
        sg::this_actor::sleep_for(compute);
        if (mode == "allreduce") go_round_the_ring(t);
        if (mode != "allreduce") exchange_with_servers(host, true);
        if (mode == "sync") exchange_with_servers(host, false);
    }
}

static void build_cluster(double latency, double bandwidth, double uplink, char **racks)
{
    using Direction = sg::LinkInRoute::Direction;
    sg::NetZone *zone = sg::create_full_zone("cluster");
    std::vector<sg::SplitDuplexLink *> links;
    std::map<std::string, sg::SplitDuplexLink *> uplinks;
    const int nodes = servers + trainers;
    for (int n = 0; n < nodes; n++) {
        const std::string name = "node" + std::to_string(n);
        hosts.push_back(zone->create_host(name, 1e9)->seal());
        links.push_back(zone->create_split_duplex_link(name, bandwidth));
        links.back()->set_latency(latency / 2)->seal();
        if (uplinks.count(racks[n])) continue;
        uplinks[racks[n]] = zone->create_split_duplex_link(std::string("rack") + racks[n], uplink);
        uplinks[racks[n]]->seal();
    }
    for (int from = 0; from < nodes; from++)
        for (int to = 0; to < nodes; to++) {
            std::vector<sg::LinkInRoute> route{{links[from], Direction::UP}};
            if (std::string(racks[from]) != racks[to]) {
                route.emplace_back(uplinks[racks[from]], Direction::UP);
                route.emplace_back(uplinks[racks[to]], Direction::DOWN);
            }
            route.emplace_back(links[to], Direction::DOWN);
            if (from != to)
                zone->add_route(hosts[from]->get_netpoint(), hosts[to]->get_netpoint(), nullptr,
                                nullptr, route, false);
        }
    zone->seal();
}

int main(int argc, char **argv)
{
    xbt_log_control_set("root.thres:warning");
    sg::Engine engine(&argc, argv);
    if (argc < 10 || argc != 10 + atoi(argv[2]) + atoi(argv[3])) {
        fputs("usage: see the head of simgrid_flows.cpp\n", stderr);
        return 2;
    }
    mode = argv[1];
    trainers = atoi(argv[2]), servers = atoi(argv[3]), steps = atoi(argv[4]);
    bytes = atof(argv[5]), compute = atof(argv[6]);
    // Plain sharing, without the corrections for TCP, which psim leaves out.
    sg::Engine::set_config("network/model:CM02");
    sg::Engine::set_config("network/crosstraffic:0");
    sg::Engine::set_config("network/TCP-gamma:0");
    build_cluster(atof(argv[7]), atof(argv[8]), atof(argv[9]), argv + 10);
    barrier = sg::Barrier::create(trainers);
    for (int t = 0; t < trainers; t++) sg::Actor::create("trainer", hosts[servers + t], train, t);
    engine.run();
    printf("%f\n", sg::Engine::get_clock());
}
