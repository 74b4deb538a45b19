package io.epp.testing;

import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * Things that a test needs from outside the repository. Without one it skips, or, with {@code -Depp.requireRealParts},
 * fails. Third-party data is the exception, because a clone does not have it.
 */
public final class RealParts {
    private static final Set<String> ANNOUNCED = ConcurrentHashMap.newKeySet();
    private static final int PORTS = 5_000;

    /** The two JVMs that run tests at once have a range each. */
    private static final int FIRST_PORT = 22_000 + PORTS * (Integer.getInteger("epp.fork", 0) % 2);

    private static int lastPort = (int) (ProcessHandle.current().pid() * 97 % PORTS);

    private RealParts() {}

    public static Path repository() {
        return Path.of(System.getProperty("epp.root", "..")).toAbsolutePath().normalize();
    }

    public static boolean hasFixtures() {
        return Files.isDirectory(fixtures());
    }

    /**
     * A file or folder of third-party data in {@code ../shared/fixtures}. The test always skips if that whole folder is
     * missing, so only a test of the data itself may depend on this.
     */
    public static Path fixture(String name) {
        if (!hasFixtures()) {
            skip("they are tests of third-party data, and there is no ../shared/fixtures");
        }
        Path path = fixtures().resolve(name);
        require(Files.exists(path), "../shared/fixtures/" + name + " is missing");
        return path;
    }

    private static Path fixtures() {
        return repository().resolveSibling("shared").resolve("fixtures");
    }

    public static Optional<Path> findProgram(String name) {
        return Stream.of(System.getenv("PATH").split(File.pathSeparator))
                .map(folder -> Path.of(folder, name))
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .findFirst();
    }

    public static Path program(String name) {
        Optional<Path> found = findProgram(name);
        require(found.isPresent(), "there is no " + name + " on PATH; .ci/run installs it");
        return found.orElseThrow();
    }

    /** A loopback port for a program that cannot choose its own, below the range that the kernel hands out. */
    public static synchronized int freePort() {
        while (true) {
            int port = FIRST_PORT + lastPort++ % PORTS;
            try (var socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
                return socket.getLocalPort();
            } catch (IOException taken) {
                // Try the next.
            }
        }
    }

    public static void require(boolean present, String reason) {
        if (present) {
            return;
        }
        if (Boolean.getBoolean("epp.requireRealParts")) {
            fail(reason);
        }
        skip(reason);
    }

    private static void skip(String reason) {
        if (ANNOUNCED.add(reason)) {
            // Past System.err, which the build sends to a file.
            new PrintStream(new FileOutputStream(FileDescriptor.err), true).println("skipping tests: " + reason);
        }
        abort(reason);
    }
}
