package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Address;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.cli.ServerOptions;
import io.epp.server.state.StoreClient;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.CapturedLog;
import io.epp.testing.RealParts;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.lettuce.core.RedisClient;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Two active pickers before the same engines. */
class ReplicasTest {
    private static final int CONVERSATIONS = 20;

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private final CapturedLog log = closer.own(new CapturedLog());
    private final SimulatedPod pod = closer.own(SimulatedPod.start(
            PublishingPool.pod(4, EventSettings.bind(0).withReplay(0)).build()));

    ReplicasTest() throws IOException {}

    @AfterEach
    void stop() {
        closer.close();
    }

    private TestPicker replica(String... flags) throws Exception {
        String endpoints =
                "--endpoints=" + pod.addresses().stream().map(Address::toString).collect(Collectors.joining(","));
        return closer.own(new TestPicker(
                0,
                Stream.concat(Stream.of(endpoints, "--http-port=0"), Stream.of(flags))
                        .toArray(String[]::new)));
    }

    private TestPicker replicaOnEvents() throws Exception {
        TestPicker replica = replica(
                "--active-active",
                "--kv-events-port=" + pod.events().port(),
                "--kv-events-replay-port=" + pod.events().replayPort(),
                "--config-text="
                        + ConfigLoader.shippedText("precise.yaml")
                                .replaceFirst(
                                        "plugins:\n", "$0  - {type: token-producer, parameters: {maxWait: 1m}}\n"));
        eventually(() -> assertThat(replica.sum("llm_d_epp_kv_cache_events_active_subscribers"))
                .isEqualTo(4));
        return replica;
    }

    /** Sends that turn of every conversation, in an order of its own, and says how many found the turn before cached. */
    private static int turn(TestPicker replica, int turn) throws Exception {
        List<Integer> order =
                new ArrayList<>(IntStream.range(0, CONVERSATIONS).boxed().toList());
        Collections.shuffle(order, new Random(turn));
        int found = 0;
        for (int conversation : order) {
            String[] messages = IntStream.range(0, 2 * turn - 1)
                    .mapToObj(i -> (conversation + " says " + i + ". ").repeat(300))
                    .toArray(String[]::new);
            JsonNode usage = JsonMapper.shared()
                    .readTree(new HttpCaller(replica.server.httpPort())
                            .chat("{\"max_tokens\":1," + chat(messages).substring(1))
                            .body())
                    .get("usage");
            double before = usage.get("prompt_tokens").asDouble() * (2 * turn - 3) / (2 * turn - 1);
            found += usage.at("/prompt_tokens_details/cached_tokens").asInt(0) > 0.8 * before ? 1 : 0;
        }
        return found;
    }

    private StoreClient clientOf(Map<String, String> environment, String... flags) throws SetupException {
        return closer.own(ServerOptions.of(environment, flags)
                .settings()
                .pool()
                .replicas()
                .store()
                .open());
    }

    private static void await(TestPicker replica, String series, double value) throws Exception {
        eventually(() -> assertThat(replica.sum(series)).as(series).isEqualTo(value));
    }

    private static void awaitSameBlocks(String series, TestPicker one, TestPicker other) throws Exception {
        eventually(() -> assertThat(other.sum(series)).isPositive().isEqualTo(one.sum(series)));
    }

    private static void awaitMessages(TestPicker reader, TestPicker writer, int placements) throws Exception {
        eventually(() -> assertThat(reader.sum("epp_state_messages_total", "placement")
                        + writer.sum("epp_state_dropped_placements_total"))
                .isEqualTo(placements));
    }

    @Test
    void entryTooLargeToReadIsSkippedAndTheHistoryAfterItIsRead() throws Exception {
        Valkey store = closer.own(new Valkey());
        RedisClient client = RedisClient.create("redis://127.0.0.1:" + store.port);
        closer.own((AutoCloseable) () -> client.shutdown(Duration.ZERO, Duration.ofSeconds(5)));
        var commands = client.connect().sync();
        String key = "epp:default/default:placements";
        commands.xadd(key, "m", "x".repeat(4 << 20));
        for (int i = 0; i < 20; i++) {
            commands.xadd(key, "before", "m", "m", "x".repeat(128 << 10), "after", "");
        }
        commands.xadd(key, "other", "field");

        TestPicker replica = replica(store.flag());

        eventually(() ->
                assertThat(replica.sum("epp_state_messages_total", "damaged")).isOne());
        assertThat(replica.sum("epp_state_messages_total", "other_version")).isEqualTo(20);
        assertThat(replica.sum("epp_state_oversize_entries_total")).isOne();
        assertThat(log.warnings()).anyMatch(warning -> warning.contains("an entry is over 524288 bytes"));
    }

    @Test
    void storeInClusterModeWorksWithOneShardAndOtherwiseSaysWhyNot() throws Exception {
        Valkey store = closer.own(new Valkey(
                "--cluster-enabled", "yes", "--dir", folder.toString(), "--cluster-port", "" + RealParts.freePort()));
        try (var client = new StoreClient(URI.create("redis://127.0.0.1:" + store.port), "", () -> "", null)) {
            assertThat(client.problem("pool")).contains("CLUSTERDOWN");
            new HttpCaller(store.port).raw("CLUSTER ADDSLOTSRANGE 0 16383\r\n").close();
            eventually(() -> assertThat(client.problem("pool")).isNull());
        }
        TestPicker first = replica(store.flag());
        TestPicker second = replica(store.flag());

        turn(first, 1);
        awaitMessages(second, first, CONVERSATIONS);

        await(second, "epp_state_peers", 1);
        assertThat(turn(second, 2)).isGreaterThanOrEqualTo(18);
        assertThat(log.warnings()).noneMatch(line -> line.contains("state store"));
    }

    @Test
    void withKvEventsTurnsFindTheirCacheThroughEitherReplicaAndANewOne() throws Exception {
        TestPicker first = replicaOnEvents();
        TestPicker second = replicaOnEvents();

        turn(first, 1);
        awaitSameBlocks("epp_kv_index_blocks", first, second);
        assertThat(turn(second, 2)).isGreaterThanOrEqualTo(18);
        awaitSameBlocks("epp_kv_index_blocks", second, first);
        assertThat(turn(first, 3)).isGreaterThanOrEqualTo(18);
        assertThat(first.sum("epp_token_lookups_total", "remembered"))
                .as("turn 2 was news to it")
                .isZero();

        TestPicker restarted = replicaOnEvents();
        awaitSameBlocks("epp_kv_index_blocks", first, restarted);
        assertThat(turn(restarted, 4)).isGreaterThanOrEqualTo(18);
    }

    @Test
    void withAStoreTheyDoToo() throws Exception {
        String store = closer.own(new Valkey()).flag();
        TestPicker first = replica(store);
        TestPicker second = replica(store);

        turn(first, 1);
        awaitMessages(second, first, CONVERSATIONS);
        assertThat(turn(second, 2)).isGreaterThanOrEqualTo(18);

        TestPicker late = replica(store);
        awaitMessages(late, second, 2 * CONVERSATIONS);
        assertThat(turn(late, 3)).isGreaterThanOrEqualTo(18);
    }

    @Test
    void withNeitherMostMissAndTheLogWarns() throws Exception {
        turn(replica("--active-active"), 1);

        assertThat(turn(replica("--active-active"), 2)).isLessThan(12);
        assertThat(log.warnings()).anyMatch(line -> line.contains("neither KV events nor --state-url"));
    }

    @Test
    void loadIsSharedAndADeadReplicasExpires() throws Exception {
        String store = closer.own(new Valkey()).flag();
        TestPicker dying = replica(store);
        TestPicker living = replica(store);
        DoubleSupplier others = () -> living.endpoints().stream()
                .mapToDouble(rank -> rank.foreignRequests(living.clock.nanos()))
                .sum();
        for (int i = 0; i < 3; i++) {
            dying.post(CHAT, chat("never sent to an engine")).destination();
        }
        eventually(() -> assertThat(others.getAsDouble()).isEqualTo(3));
        await(living, "epp_state_peers", 1);

        dying.server.close();
        eventually(() -> {
            living.clock.advance(Duration.ofSeconds(1));
            assertThat(living.sum("epp_state_peers")).isZero();
        });
        eventually(() -> assertThat(others.getAsDouble()).isZero());
    }

    @Test
    void replicasGoOnAloneWhileTheStoreIsDownAndSaySo() throws Exception {
        Valkey valkey = closer.own(new Valkey());
        TestPicker first = replica(valkey.flag(), "--preflight=strict");
        TestPicker second = replica(valkey.flag());
        await(first, "epp_state_store_connected", 1);

        valkey.close();
        await(first, "epp_state_store_connected", 0);
        turn(first, 1);
        assertThat(turn(first, 2)).isEqualTo(CONVERSATIONS);
        eventually(
                () -> assertThat(first.sum("epp_check_failures", "state_store")).isOne());
        assertThat(log.warnings()).anyMatch(line -> line.contains("goes on alone") && line.contains(":" + valkey.port));
        eventually(() -> assertThat(TestPicker.health(first.server.healthPort(), "readiness"))
                .isEqualTo(ServingStatus.SERVING));

        valkey.start();
        awaitMessages(second, first, 2 * CONVERSATIONS);
        assertThat(first.sum("epp_state_dropped_placements_total"))
                .as("only those on their way as it fell")
                .isLessThan(CONVERSATIONS);
        assertThat(turn(second, 3)).isGreaterThanOrEqualTo(18);
    }

    @Test
    void tlsIsVerifiedAndThePasswordIsReadAgain() throws Exception {
        String certificate = folder.resolve("tls.crt").toString();
        String key = folder.resolve("tls.key").toString();
        assertThat(new ProcessBuilder(
                                RealParts.program("openssl").toString(),
                                "req",
                                "-x509",
                                "-newkey",
                                "rsa:2048",
                                "-nodes",
                                "-subj",
                                "/CN=store",
                                "-addext",
                                "subjectAltName=IP:127.0.0.1",
                                "-keyout",
                                key,
                                "-out",
                                certificate)
                        .start()
                        .waitFor())
                .isZero();
        Valkey valkey = closer.own(new Valkey(
                "--port",
                "0",
                "--tls-port",
                "PORT",
                "--tls-cert-file",
                certificate,
                "--tls-key-file",
                key,
                "--tls-auth-clients",
                "no",
                "--requirepass",
                "right one"));
        String url = valkey.flag().replace("redis:", "rediss:");
        Path password = Files.writeString(folder.resolve("password"), "mistaken\n");

        TestPicker distrustful = replica(url, "--state-password-file=" + password);
        TestPicker replica = replica(url, "--state-password-file=" + password, "--state-ca-file=" + certificate);
        eventually(() -> assertThat(log.warnings().toString())
                .contains("WRONGPASS", "certification path")
                .doesNotContain("mistaken"));

        Files.writeString(password, "right one\r\n");
        await(replica, "epp_state_store_connected", 1);
        assertThat(distrustful.sum("epp_state_store_connected")).isZero();

        String[] flags = {url.replace("//", "//default@"), "--state-ca-file=" + certificate};
        assertThat(clientOf(Map.of("EPP_STATE_PASSWORD", "right one"), flags).problem("a/b"))
                .isNull();
        assertThat(clientOf(Map.of(), flags).problem("a/b")).contains("no password");
    }

    @ParameterizedTest
    @CsvSource({
        "--user default on nopass ~* +@all -xread, NOPERM",
        "--user default on nopass ~other:* +@all, NOPERM",
        "--maxmemory 1, OOM"
    })
    void storeThatAnswersButCannotBeUsedIsAProblem(String setting, String cause) throws Exception {
        String store = closer.own(new Valkey(setting.split(" "))).flag();

        assertThat(clientOf(Map.of(), store).problem("a/b")).contains(cause);
        TestPicker replica = replica(store);
        eventually(() -> assertThat(log.warnings()).anyMatch(line -> line.contains(cause)));
        assertThat(replica.sum("epp_state_store_connected")).isZero();
    }

    @Test
    void documentedRightsSuffice() throws Exception {
        String rights = "--user default on nopass ~epp:default/default:* +@connection +xadd +xread +xrevrange +expire";
        String store = closer.own(new Valkey(rights.split(" "))).flag();

        assertThat(clientOf(Map.of(), store).problem("default/default")).isNull();
        await(replica(store), "epp_state_store_connected", 1);
    }

    @ParameterizedTest
    @CsvSource({
        "--state-url=valkey:6379, must look like",
        "--state-url=redis://:secret@valkey, must not hold a password",
        "--state-url=redis://a:secret/x@valkey, must look like",
        "--state-url=redis://valkey:99999, --state-url",
        "--state-ca-file=ca.crt, need --state-url"
    })
    void wrongFlagIsRefusedWithoutRepeatingASecret(String flag, String message) {
        assertThatThrownBy(() -> replica(flag))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining(message)
                .hasMessageNotContaining("secret");
    }
}
