package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import java.io.File;
import java.io.IOException;
import java.net.NetworkInterface;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import tools.jackson.databind.node.ObjectNode;

/** One {@code vllm serve} process. Its ports are fixed, since the suite has a network namespace to itself. */
final class Engine {
    static final int FIRST_EVENT_PORT = 5557;
    static final int FIRST_REPLAY_PORT = 5657;
    private static final Path HOME = RealParts.repository().resolve(".tools/vllm");
    private static final Duration START_LIMIT = Duration.ofMinutes(15);

    final Setup setup;
    final String name;
    final int port;
    final Client client;

    private final int portOffset;
    private final Path log;
    private final List<String> flags;
    private Process process;

    Engine(Setup setup, int number) throws IOException {
        assertThat(NetworkInterface.networkInterfaces().map(NetworkInterface::getName))
                .as("vLLM listens on every interface, so it runs only in the namespace that .ci/run vllm makes")
                .containsExactly("lo");
        this.setup = setup;
        name = setup.name().toLowerCase(Locale.ROOT) + "-" + number;
        portOffset = 10 * number;
        flags = setup.flags(number);
        port = 8000 + portOffset;
        client = new Client(port);
        log = Results.folder().resolve("vllm-" + name + ".log");
        start();
    }

    int eventPort() {
        return FIRST_EVENT_PORT + portOffset;
    }

    /** Of the API server alone, without the engine's core. */
    Duration cpuTime() {
        return process.info().totalCpuDuration().orElseThrow();
    }

    boolean isAlive() {
        return process.isAlive();
    }

    boolean isHealthy() throws Exception {
        try {
            return client.get("/health").statusCode() == 200;
        } catch (IOException notListening) {
            return false;
        }
    }

    void awaitReady() throws Exception {
        long deadline = System.nanoTime() + START_LIMIT.toNanos();
        while (!isHealthy()) {
            assertThat(isAlive() && System.nanoTime() - deadline < 0)
                    .withFailMessage("vLLM did not start; see %s", log)
                    .isTrue();
            Thread.sleep(500);
        }
    }

    String version() throws Exception {
        return Json.read(client.get("/version").body()).get("version").asString();
    }

    MetricsPage metrics() throws Exception {
        return MetricsPage.of(port);
    }

    /** vLLM refuses while a request or a hand-over holds blocks, so this waits for those to end. */
    void clearCache() throws Exception {
        eventually(() -> assertThat(
                        client.post("/reset_prefix_cache", Json.object("")).body())
                .as("clearing the cache of %s", name)
                .isEqualTo("{\"success\":true}"));
    }

    void loadAdapter(String adapter) throws Exception {
        ObjectNode body = Json.object("lora_name: '%s'", adapter)
                .put("lora_path", Adapter.write(adapter).toString());
        HttpResponse<String> response = client.post("/v1/load_lora_adapter", body);
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    }

    /** Crashes the engine, and starts it again on the same ports. */
    void restart() throws Exception {
        kill();
        start();
        awaitReady();
    }

    void kill() {
        List<ProcessHandle> all = Stream.concat(Stream.of(process.toHandle()), process.descendants())
                .toList();
        all.forEach(ProcessHandle::destroyForcibly);
        all.forEach(each -> each.onExit().join());
    }

    private void start() throws IOException {
        List<String> command = new ArrayList<>(List.of(
                HOME.resolve("env/bin/vllm").toString(),
                "serve",
                HOME.resolve("model").toString(),
                "--host=127.0.0.1",
                "--port=" + port,
                "--kv-events-config="
                        + Json.object(
                                "enable_kv_cache_events: true, publisher: 'zmq', endpoint: 'tcp://*:%d', replay_endpoint: 'tcp://*:%d'",
                                eventPort(), FIRST_REPLAY_PORT + portOffset)));
        command.addAll(flags);
        var builder = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        setEnvironment(builder.environment());
        process = builder.start();
    }

    private void setEnvironment(Map<String, String> environment) {
        // Without its bytecode files, every start would compile vLLM again.
        environment.keySet().removeIf(key -> key.equals("PYTHONDONTWRITEBYTECODE") || key.startsWith("VLLM_"));
        environment.put("PATH", HOME.resolve("env/bin") + File.pathSeparator + environment.get("PATH"));
        environment.putAll(Map.of(
                "HF_HUB_OFFLINE", "1",
                "VLLM_NO_USAGE_STATS", "1",
                "VLLM_HOST_IP", "127.0.0.1",
                "GLOO_SOCKET_IFNAME", "lo",
                "VLLM_CACHE_ROOT", HOME.resolve("cache").toString()));
        // Each engine computes on one thread, and compiles no kernels.
        environment.putAll(Map.of(
                "OMP_NUM_THREADS", "1",
                "VLLM_CPU_OMP_THREADS_BIND", "nobind",
                "VLLM_ENABLE_V1_MULTIPROCESSING", "0",
                "TORCHDYNAMO_DISABLE", "1"));
        environment.putAll(Map.of(
                "VLLM_SERVER_DEV_MODE", "1",
                "VLLM_ENABLE_RESPONSES_API_STORE", "1",
                "VLLM_ALLOW_RUNTIME_LORA_UPDATING", "1"));
        // Java's HTTP client could otherwise send a request just as vLLM closes a connection that was idle for 5 s.
        environment.put("VLLM_HTTP_TIMEOUT_KEEP_ALIVE", "3600");
        if (setup == Setup.SPLIT) {
            environment.putAll(Map.of(
                    "PRELOAD_NIXL", "1",
                    "UCX_TLS", "tcp,self",
                    "UCX_NET_DEVICES", "lo",
                    "VLLM_NIXL_SIDE_CHANNEL_HOST", "127.0.0.1",
                    "VLLM_NIXL_SIDE_CHANNEL_PORT", String.valueOf(5757 + portOffset)));
        }
    }
}
