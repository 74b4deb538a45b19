package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs the {@link Image} as a container runtime would, but under bubblewrap. The program is process 1, has no capability,
 * and has a read-only root. Its network namespace has only loopback, and socat carries the ports that a test names
 * between that namespace and the test's.
 */
final class Sandbox implements AutoCloseable {
    private final Image image;
    private final Path folder;
    private final List<String> options = new ArrayList<>();
    private final List<Process> relays = new ArrayList<>();

    /** These shell commands run in the new network namespace before the container does. */
    private final List<String> setUp = new ArrayList<>();

    private List<String> identity;
    private Process container;

    Sandbox(Image image, Path parent) throws IOException {
        this.image = image;
        folder = Files.createTempDirectory(parent, "");
        String[] user = image.config().get("User").asString().split(":");
        user(user[0], user[1]);
        image.list("Env").stream().map(entry -> entry.split("=", 2)).forEach(entry -> variable(entry[0], entry[1]));
    }

    void user(String user, String group) {
        identity = List.of("--uid", user, "--gid", group);
    }

    void variable(String name, String value) {
        options.addAll(List.of("--setenv", name, value));
    }

    void mount(Path source, String target) {
        options.addAll(List.of("--ro-bind", source.toString(), target));
    }

    void emptyFolder(String target) {
        options.addAll(List.of("--tmpfs", target));
    }

    void file(String target, String content) throws IOException {
        mount(Files.writeString(Files.createTempFile(folder, "", ""), content), target);
    }

    /** Gives the container a DNS server that knows one name, which stands for loopback. */
    void serveDns(String name, String searchDomain) throws IOException {
        setUp.add(
                "'%s' --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --host-record=%s,127.0.0.1 --local=/#/ 2>dns.log &"
                        .formatted(RealParts.program("dnsmasq"), name));
        awaitListener(53);
        file("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch " + searchDomain + "\noptions ndots:5\n");
    }

    /** Lets the container reach a server of the test, at the same address. */
    void reach(String ip, int port) throws Exception {
        String socket = "out-" + relays.size();
        relay("UNIX-LISTEN:" + socket + ",fork", "TCP:" + ip + ":" + port);
        eventually(() -> assertThat(folder.resolve(socket)).exists());
        setUp.add("socat TCP-LISTEN:%d,bind=%s,fork UNIX-CONNECT:%s 2>>relays.log &".formatted(port, ip, socket));
        awaitListener(port);
    }

    /** Gives a port on the test's loopback that leads to the container's port. */
    int publish(int port) throws IOException {
        int published = RealParts.freePort();
        relay("TCP-LISTEN:" + published + ",bind=127.0.0.1,reuseaddr,fork", "UNIX-CONNECT:in-" + port);
        setUp.add("socat UNIX-LISTEN:in-%d,fork TCP:127.0.0.1:%1$d 2>>relays.log &".formatted(port));
        return published;
    }

    void start(List<String> command) throws IOException {
        List<String> line = new ArrayList<>(List.of(
                RealParts.repository().resolve(".ci/isolate").toString(),
                "bash",
                "-c",
                String.join("\n", setUp) + "\nexec \"$@\"",
                "sandbox",
                RealParts.program("bwrap").toString()));
        line.addAll(List.of("--unshare-all", "--share-net", "--as-pid-1", "--cap-drop", "ALL", "--clearenv"));
        line.addAll(List.of("--chdir", image.config().get("WorkingDir").asString()));
        line.addAll(List.of("--bind", image.root().toString(), "/", "--proc", "/proc", "--dev", "/dev"));
        line.addAll(identity);
        line.addAll(options);
        line.addAll(List.of("--remount-ro", "/", "--remount-ro", "/dev"));
        line.addAll(command);
        container = new ProcessBuilder(line)
                .directory(folder.toFile())
                .redirectOutput(folder.resolve("out").toFile())
                .redirectError(folder.resolve("err").toFile())
                .start();
    }

    /** Runs the command to its end, which must be a success, and gives the standard output. */
    String run(String... command) throws Exception {
        start(List.of(command));
        assertThat(container.waitFor()).as(out() + err()).isZero();
        return out();
    }

    String out() throws IOException {
        return Files.readString(folder.resolve("out"));
    }

    String err() throws IOException {
        return Files.readString(folder.resolve("err"));
    }

    /** Reads a file that the kernel keeps about the JVM, such as {@code maps}. */
    String proc(String file) throws IOException {
        return Files.readString(Path.of("/proc/" + jvm().pid(), file));
    }

    /** Sends SIGTERM, as the kubelet does, and gives the exit status. */
    int terminate() throws InterruptedException {
        jvm().destroy();
        return container.waitFor();
    }

    @Override
    public void close() throws InterruptedException {
        if (container != null) {
            container.destroyForcibly().waitFor();
        }
        for (Process relay : relays) {
            relay.descendants().forEach(ProcessHandle::destroyForcibly);
            relay.destroyForcibly().waitFor();
        }
    }

    private ProcessHandle jvm() {
        return container
                .descendants()
                .filter(process -> process.info().command().orElse("").endsWith("/java"))
                .findFirst()
                .orElseThrow();
    }

    private void awaitListener(int port) {
        setUp.add("until ss -Hltn 'sport = " + port + "' | grep -q .; do sleep 0.02; done");
    }

    private void relay(String from, String to) throws IOException {
        relays.add(new ProcessBuilder(RealParts.program("socat").toString(), from, to)
                .directory(folder.toFile())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start());
    }
}
