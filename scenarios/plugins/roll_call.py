"""A small barrier to start your own from. It waits for every member, and a timeout ends the job, so
it suits scenarios with the default quorum and on_timeout.

    psim explore job.ini --plugin roll_call.py --set barrier.kind=roll_call
"""
import psim
from psim import Arrival, Phase, Verdict


@psim.barrier("roll_call")
class RollCall(psim.Barrier):
    def __init__(self, server: psim.Server) -> None:
        super().__init__(server)
        self.step = server.config.first_step
        self.phase = Phase.SEND
        self.is_updating = False
        self.timer_is_set = False
        self.members = set(range(server.config.trainers))
        # They passed this step's send barrier, and have not restarted since.
        self.owe_fetch: set[int] = set()
        # By phase and trainer: the step of its latest arrival.
        self.arrived: dict[Phase, dict[int, int]] = {Phase.SEND: {}, Phase.FETCH: {}}

    def arrive(self, arrival: Arrival) -> None:
        trainer, step, phase = arrival
        has_opened = (step, phase) < (self.step, self.phase)
        if not has_opened:
            self.arrived[phase][trainer] = step
            self.advance()
        elif phase == Phase.SEND and not (step == self.step and trainer in self.owe_fetch):
            self.server.answer(arrival, Verdict.LATE)
        elif phase == Phase.FETCH or not self.is_updating:
            self.server.answer(arrival)  # A repeat, so the answer was lost.

    def join(self, trainer: int) -> None:
        self.forget(trainer)
        self.members.add(trainer)
        self.advance()

    def leave(self, trainer: int) -> None:
        self.forget(trainer)
        self.advance()

    def updated(self) -> None:
        self.is_updating = False
        self.answer_all(Phase.SEND)
        self.advance()

    def timer(self) -> None:
        self.timer_is_set = False
        if self.is_anyone_waiting():
            self.server.report_timeout()
            self.server.abort_job()

    def forget(self, trainer: int) -> None:
        self.members.discard(trainer)
        self.owe_fetch.discard(trainer)
        for steps in self.arrived.values():
            steps.pop(trainer, None)

    def present(self, phase: Phase) -> set[int]:
        return {trainer for trainer, step in self.arrived[phase].items() if step == self.step}

    def is_anyone_waiting(self) -> bool:
        # One that has restarted can be at the next send barrier already.
        return (self.step in self.arrived[self.phase].values()
                or max(self.arrived[Phase.SEND].values(), default=0) > self.step)

    def answer_all(self, phase: Phase) -> None:
        for trainer in sorted(self.present(phase)):
            self.server.answer(Arrival(trainer, self.step, phase))

    def advance(self) -> None:
        while not self.is_updating:
            is_fetch = self.phase == Phase.FETCH
            missing = (self.owe_fetch if is_fetch else self.members) - self.present(self.phase)
            if missing or not (is_fetch or self.is_anyone_waiting()):
                self.start_timer()
                return
            self.open_phase()

    def start_timer(self) -> None:
        timeout_ns = self.server.config.timeout_ns
        if timeout_ns is not None and not self.timer_is_set and self.is_anyone_waiting():
            self.timer_is_set = True
            self.server.set_timer(self.server.now_ns + timeout_ns)

    def open_phase(self) -> None:
        self.timer_is_set = False
        self.server.set_timer(None)
        self.server.open(self.phase)
        if self.phase == Phase.SEND:
            self.owe_fetch = set(self.members)
            self.is_updating = True
            self.phase = Phase.FETCH
        else:
            self.answer_all(Phase.FETCH)
            self.step += 1
            self.phase = Phase.SEND
