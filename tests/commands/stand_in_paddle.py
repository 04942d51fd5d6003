"""A server and sync trainers that speak as Paddle 2.6 does, as far as the relay can tell.

usage: stand_in_paddle.py STEPS [forgetful]     A forgetful server forgets trainer 0 in step 3.
"""
import os
import socket
import struct
import sys
import threading
import time

PULL, PUSH, BARRIER = 0, 1, 25
HOST, PORT = os.environ["PADDLE_PSERVERS_IP_PORT_LIST"].split(":")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag, value):
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def frame(meta, body):
    return b"PRPC" + struct.pack(">II", len(meta + body), len(meta)) + meta + body


def read_frame(line):
    """Its call and body. Calls here are below 128, and the meta's last field."""
    size, meta = struct.unpack(">II", line.recv(12, socket.MSG_WAITALL)[4:])
    whole = line.recv(size, socket.MSG_WAITALL)
    return whole[meta - 1], whole[meta:]


def serve():
    waiting, lock = {}, threading.Lock()

    def answer(line, call):
        try:
            line.sendall(frame(field(2, field(1, 0)) + field(4, call), field(1, 0)))
        except OSError:
            pass

    def handle(line):
        while True:
            try:
                call, body = read_frame(line)
            except (OSError, struct.error):
                return
            with lock:
                if body[1] == PUSH:
                    print("push from", body[3], flush=True)
                if body[1] != BARRIER:
                    answer(line, call)
                    continue
                waiting[body[3]] = (line, call)
                if len(waiting) == int(os.environ["PADDLE_TRAINERS_NUM"]):
                    for trainer, (its_line, its_call) in waiting.items():
                        if not ("forgetful" in sys.argv and (trainer, its_call) == (0, 44)):
                            answer(its_line, its_call)
                    waiting.clear()

    with socket.create_server((HOST, int(PORT))) as listener:
        while True:
            threading.Thread(target=handle, args=(listener.accept()[0],)).start()


class Client:
    def __init__(self):
        self.line, self.call = None, 0
        while not self.line:
            try:
                self.line = socket.create_connection((HOST, PORT))
            except ConnectionRefusedError:
                time.sleep(0.01)

    def ask(self, command, more=b""):
        self.call = (self.call + 4) % 128
        for call in range(self.call, self.call + 4):
            try:
                self.line.sendall(frame(
                    field(1, field(1, b"paddle.distributed.PsService")) + field(4, call),
                    field(1, command) + field(4, int(os.environ["PADDLE_TRAINER_ID"])) + more))
                while read_frame(self.line)[0] != call:
                    pass
                return
            except (OSError, struct.error):
                self.line = socket.create_connection((HOST, PORT))
        sys.exit("the call failed")


def train():
    client = Client()
    client.ask(PULL)
    for step in range(1, int(sys.argv[1]) + 1):
        print("step", step, flush=True)
        time.sleep(0.02)
        client.ask(PUSH, field(5, bytes(404)))
        client.ask(BARRIER, field(3, b"0"))
        client.ask(PULL)
        client.ask(BARRIER, field(3, b"1"))


serve() if os.environ["TRAINING_ROLE"] == "PSERVER" else train()
