"""Runs `python -m ngramlm` in forks of an interpreter that has already imported the package.

Imports are most of the run time of a small command. Each fork is still a separate process, with pipes as its standard
streams, the real entry point and a normal interpreter shutdown.
"""

import atexit
import gc
import os
import runpy
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

# Modules that import one of these are not preloaded: they are slow to import, and some start threads.
_OPTIONAL_PACKAGES = ("cloudpickle", "distributed", "matplotlib", "pyarrow", "torch", "transformers")
_LAZY_DEPENDENCIES = ("concurrent.futures.thread", "hashlib", "json", "numpy.random", "tempfile", "xopen")


class ForkServer:
    """The client of one server process, which starts on the first request and inherits `environment`."""

    def __init__(self, environment):
        self._environment = environment
        self._socket = None

    def _start_server(self):
        self._socket, server_socket = socket.socketpair()
        with server_socket:
            # Forks inherit `sys.stdin` and `sys.stdout`, so these must be created for pipes.
            server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(server_socket.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[server_socket.fileno()],
                env=self._environment,
            )
        self._connection = Connection(os.dup(self._socket.fileno()))
        for close in (server.communicate, self._socket.close, self._connection.close):
            atexit.register(close)  # Called in reverse order: the server exits when its socket is closed.

    def run_command(self, arguments, stdin):
        """Returns the CompletedProcess of a command, run with the caller's directory, environment and umask."""
        if self._socket is None:
            self._start_server()
        os.umask(umask := os.umask(0o077))
        stdin_read, stdin_write = os.pipe()
        stdout_read, stdout_write = os.pipe()
        stderr_read, stderr_write = os.pipe()
        child_descriptors = [stdin_read, stdout_write, stderr_write]
        socket.send_fds(self._socket, [b"\0"], child_descriptors)
        self._connection.send((arguments, os.getcwd(), dict(os.environ), umask))
        for descriptor in child_descriptors:
            os.close(descriptor)
        with ThreadPoolExecutor(3) as pool:
            pool.submit(_write_pipe, stdin_write, stdin)
            stdout, stderr = pool.map(_read_pipe, [stdout_read, stderr_read])
        return subprocess.CompletedProcess(arguments, self._connection.recv(), stdout, stderr)


def _write_pipe(descriptor, content):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(content)


def _read_pipe(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def _preload_modules():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As in `run_main`, which runs only after NumPy is imported.
    package = import_module("ngramlm")
    package_directory = Path(package.__file__).parent
    sys.modules.update(dict.fromkeys(_OPTIONAL_PACKAGES))  # Importing a name that maps to None raises ImportError.
    for path in sorted(package_directory.rglob("[a-z]*.py")):
        with suppress(ImportError, package.NgramError):  # A fork that needs the module imports it again.
            import_module(".".join(path.relative_to(package_directory.parent).with_suffix("").parts))
    for name in _OPTIONAL_PACKAGES:
        del sys.modules[name]
    for name in _LAZY_DEPENDENCIES:
        import_module(name)
    gc.freeze()


def _serve_requests(server_socket):
    """Forks for each request, and replies with the exit status. Returns only in a fork, set up for its command."""
    with server_socket, Connection(os.dup(server_socket.fileno())) as connection:
        while descriptors := socket.recv_fds(server_socket, 1, 3)[1]:
            arguments, directory, environment, umask = connection.recv()
            pid = os.fork()
            for standard_descriptor, descriptor in enumerate(descriptors):
                if pid == 0:
                    os.dup2(descriptor, standard_descriptor)
                os.close(descriptor)
            if pid == 0:
                sys.argv[1:] = arguments
                os.chdir(directory)
                os.environ.clear()
                os.environ.update(environment)
                os.umask(umask)
                return
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    _preload_modules()
    _serve_requests(socket.socket(fileno=int(sys.argv[1])))
    runpy.run_module("ngramlm", run_name="__main__", alter_sys=True)
