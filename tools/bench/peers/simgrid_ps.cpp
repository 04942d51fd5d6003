// Synchronous parameter-server training in SimGrid, set up to be as fast as SimGrid goes: the
// latency-only network model, small stacks and no logging. A trainer's step is 10 ms of compute and
// seven messages of 100 us: a push, then a send barrier, a pull and a fetch barrier with their
// replies. psim's step has eight, since it answers the push. Set-up is not timed.
//
// usage: simgrid_ps TRAINERS STEPS
#include <simgrid/s4u.hpp>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace sg = simgrid::s4u;

enum Kind { PUSH, BARRIER, PULL };

struct Message {
    Kind kind;
    sg::Mailbox *reply_to;
};

// SimGrid scans a mailbox linearly, so beyond this many trainers a handler for each is faster.
static const int MOST_TRAINERS_PER_INBOX = 128;

static bool has_one_inbox;
static long delivered;
static Message reply;

static void send(sg::Mailbox *box, Message *message)
{
    if (has_one_inbox)
        box->put_init(message, 64)->detach();
    else
        box->put(message, 64);
}

static Message *receive(sg::Mailbox *box)
{
    Message *message = box->get<Message>();
    delivered++;
    return message;
}

static void trainer(sg::Mailbox *server, sg::Mailbox *own, int steps)
{
    Message push{PUSH, own}, barrier{BARRIER, own}, pull{PULL, own};
    for (int step = 0; step < steps; step++) {
        sg::this_actor::sleep_for(10e-3);
        send(server, &push);
        for (Message *request : {&barrier, &pull, &barrier}) {
            send(server, request);
            receive(own);
        }
    }
}

static void serve_all(sg::Mailbox *inbox, size_t trainers)
{
    sg::Actor::self()->daemonize();
    inbox->set_receiver(sg::Actor::self()); // Messages travel without waiting for a get().
    for (std::vector<sg::Mailbox *> waiting;;) {
        const Message *request = receive(inbox);
        if (request->kind == PULL) send(request->reply_to, &reply);
        if (request->kind == BARRIER) waiting.push_back(request->reply_to);
        if (waiting.size() < trainers) continue;
        for (sg::Mailbox *box : waiting) send(box, &reply);
        waiting.clear();
    }
}

static void serve_one(sg::Mailbox *box, int steps, sg::BarrierPtr barrier)
{
    for (long i = 0; i < 4L * steps; i++) {
        const Kind kind = receive(box)->kind;
        if (kind == BARRIER) barrier->wait();
        if (kind != PUSH) send(box, &reply);
    }
}

static void build_cluster(int trainers, int steps)
{
    sg::Engine::set_config("contexts/stack-size:16");
    sg::Engine::set_config("contexts/guard-size:0");
    sg::Engine::set_config("network/model:Constant");
    sg::Engine::set_config("network/latency-factor:100e-6"); // That model's latency.
    has_one_inbox = trainers <= MOST_TRAINERS_PER_INBOX;

    sg::NetZone *zone = sg::create_empty_zone("cluster");
    sg::Host *server = zone->create_host("server", 1e9)->seal();
    const sg::BarrierPtr barrier = sg::Barrier::create(trainers);
    sg::Mailbox *inbox = sg::Mailbox::by_name("server");
    if (has_one_inbox) sg::Actor::create("server", server, serve_all, inbox, trainers);
    for (int t = 0; t < trainers; t++) {
        const std::string name = "t" + std::to_string(t);
        sg::Mailbox *box = sg::Mailbox::by_name(name);
        sg::Actor::create(name, zone->create_host(name, 1e9)->seal(), trainer,
                          has_one_inbox ? inbox : box, box, steps);
        if (!has_one_inbox) sg::Actor::create("handler", server, serve_one, box, steps, barrier);
    }
    zone->seal();
}

int main(int argc, char **argv)
{
    xbt_log_control_set("root.thres:warning");
    sg::Engine engine(&argc, argv);
    const int trainers = argc == 3 ? atoi(argv[1]) : 0;
    const int steps = argc == 3 ? atoi(argv[2]) : 0;
    if (trainers < 1 || steps < 1) {
        fputs("usage: simgrid_ps TRAINERS STEPS\n", stderr);
        return 2;
    }
    build_cluster(trainers, steps);
    const auto started = std::chrono::steady_clock::now();
    engine.run();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
    if (delivered != 7L * trainers * steps) {
        fputs("messages were lost\n", stderr);
        return 1;
    }
    printf("{\"seconds\": %f}\n", elapsed.count());
}
