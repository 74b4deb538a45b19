package io.epp.scheduling.plugins;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.epp.datastore.Address;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.Traffic;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.plugins.prefix.PeerSource;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.scheduling.plugins.profile.Revisions;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What each of llm-d's guides is for, as far as the scheduler has a part in it. */
class GuidesTest {
    private static final String SPLIT = """
    {apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [%s {type: decode-filter}, {type: prefill-filter}, {type: random-picker}, {type: always-disagg-pd-decider},
      {type: disagg-profile-handler, parameters: {deciders: {prefill: always-disagg-pd-decider}}}],
     schedulingProfiles: [{name: decode, plugins: [{pluginRef: decode-filter}, {pluginRef: random-picker}]},
      {name: prefill, plugins: [{pluginRef: prefill-filter}, %s {pluginRef: random-picker}]}]}
    """;
    private static final String SCREENER =
            "{type: disaggregatedset-rollout-screener, parameters: {scope: {labelSelector: set=a}, revisionGating: {mode: %s, requiredRoles: [prefill, decode]}}},";

    /** Each pod is its role, its revision and its rack. */
    private static TestPool poolOf(String config, String... pods) throws Exception {
        var pool = new TestPool(1, config);
        pool.datastore.replace(
                IntStream.range(0, pods.length)
                        .mapToObj(i -> {
                            String[] pod = (pods[i] + " none").split(" ");
                            return new EndpointSpec(
                                    "default",
                                    "pod" + i,
                                    new Address("10.0.0." + (i + 1), 8000),
                                    Map.of(
                                            "set",
                                            "a",
                                            EndpointSpec.ROLE_LABEL,
                                            pod[0],
                                            "disaggregatedset.x-k8s.io/role",
                                            pod[0],
                                            Revisions.LABEL,
                                            pod[1],
                                            "topology.kubernetes.io/rack",
                                            pod[2]));
                        })
                        .toList(),
                "test");
        return pool;
    }

    private static Request with(String... header) {
        return TestPool.request(1, 4000).withHeaders(Map.of(header[0], header[1]));
    }

    private static String revisionFor(TestPool pool, Request request) throws Exception {
        try (Lease lease = pool.start(request)) {
            String revision = Revisions.of(lease.picks().get(0));
            assertThat(Revisions.of(lease.placement().prefill())).isEqualTo(revision);
            assertThat(lease.standIns()).allMatch(other -> revision.equals(Revisions.of(other)));
            return revision;
        }
    }

    @Test
    void withNoScreenerAPairStillKeepsToOneRevision() throws Exception {
        TestPool pool =
                poolOf(SPLIT.formatted("", ""), "prefill old", "prefill new", "decode old", "decode old", "decode new");
        Set<String> seen = new HashSet<>();
        for (int i = 0; i < 50; i++) {
            seen.add(revisionFor(pool, TestPool.request(i, 4000)));
        }
        assertThat(seen).containsOnly("old", "new");

        TestPool halfWay = poolOf(SPLIT.formatted("", ""), "prefill old", "decode old", "decode new");
        for (int i = 0; i < 20; i++) {
            assertThat(revisionFor(halfWay, TestPool.request(i, 4000))).isEqualTo("old");
        }
        try (Lease lease =
                poolOf(SPLIT.formatted("", ""), "prefill old", "decode new").start(TestPool.request(1, 4000))) {
            assertThat(lease.placement().prefill()).isNull();
        }
    }

    @ParameterizedTest
    @CsvSource({"sum, 0.846", "max-role, 0.9"})
    void theScreenerSharesRequestsAmongWholeRevisionsAlikeOnEveryReplica(String mode, double share) throws Exception {
        String[] pods =
                ("prefill old,".repeat(2) + "decode old,".repeat(9) + "prefill new,decode new,decode half").split(",");
        TestPool pool = poolOf(SPLIT.formatted(SCREENER.formatted(mode), ""), pods);
        TestPool replica = poolOf(SPLIT.formatted(SCREENER.formatted(mode), ""), pods);
        int old = 0;
        for (int i = 0; i < 3000; i++) {
            String revision = revisionFor(pool, with("x-request-id", "r" + i));
            assertThat(revisionFor(replica, with("x-llm-d-revision-decision-id", "r" + i)))
                    .isEqualTo(revision);
            old += revision.equals("old") ? 1 : 0;
        }
        assertThat(old / 3000.0).isCloseTo(share, within(0.02));

        try (Lease lease = pool.start(with("x-llm-d-disagg-revision", "new"))) {
            assertThat(lease.responseHeaders(null)).containsEntry("x-llm-d-disagg-revision", "new");
        }
        assertThatThrownBy(() -> pool.start(with("x-llm-d-disagg-revision", "gone")))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining("left none");
    }

    @Test
    void aPoolOfOneRoleIsScreenedByThatRoleAlone() throws Exception {
        TestPool pool = poolOf(
                "plugins: [" + SCREENER.formatted("sum") + " {type: random-picker}]", "prefill old", "prefill new");

        assertThat(IntStream.of(pool.spread(TestPool.request(1, 10), 50))).allMatch(count -> count > 0);
    }

    @Test
    void idleEncodersDoNotHideThatPrefillIsFull() throws Exception {
        TestPool pool = poolOf("plugins: [{type: random-picker}]", "prefill a", "encode a", "decode a");
        IntStream.range(0, 3).forEach(rank -> pool.report(rank, rank == 0 ? 5 : 0, 0));

        assertThat(new Traffic(pool).admission.saturation()).isOne();
    }

    @Test
    void prefillRunsInTheDecodePodsRackIfItCan() throws Exception {
        String config = SPLIT.formatted(
                "{type: topology-affinity-filter, parameters: {minAffinity: rack}},",
                "{pluginRef: topology-affinity-filter},");
        TestPool near = poolOf(config, "prefill a left", "prefill a right", "decode a right");
        for (int i = 0; i < 20; i++) {
            assertThat(near.start(TestPool.request(i, 4000)).placement().prefill())
                    .isEqualTo(near.rank(1));
        }
        assertThat(poolOf(config, "prefill a left", "decode a right")
                        .start(TestPool.request(1, 4000))
                        .placement()
                        .prefill())
                .isNotNull();
    }

    @Test
    void aPinNamesTheOneEndpointOrGetsNone() throws Exception {
        var pool = new TestPool(3, "plugins: [{type: endpoint-pin-screener}, {type: random-picker}]");

        assertThat(pool.spread(
                        with("x-llm-d-pin-host-port", pool.rank(2).address().toString()), 20))
                .containsExactly(0, 0, 20);
        assertThatThrownBy(() -> pool.start(with("x-llm-d-pin-host-port", "10.9.9.9:1")))
                .isInstanceOf(Refusal.class);
    }

    @Test
    void anEndpointScoresByTheShareOfMediaThatItWasSentLately() throws Exception {
        var pool = new TestPool(
                2,
                "plugins: [{type: mm-embeddings-cache-producer, parameters: {cacheSizeInMBPerServer: 4}}, {type: mm-embeddings-cache-scorer}, {type: spy-picker}]");
        BiFunction<Long, Long, Request> showing = (one, other) -> new Request(
                "m", "", new Prompt.Builder().media(one).media(other).token(1).build(), false);
        pool.startOn(1, showing.apply(1L, 2L));
        pool.startOn(1, showing.apply(2L, 3L));

        assertThat(pool.totals(showing.apply(1L, 3L))).containsExactly(0, 0.5);
    }

    @Test
    void aPeerWithTheLongerMatchIsNamedAsTheSource() throws Exception {
        var pool = new TestPool(
                2,
                "plugins: [{type: p2p-source-producer, parameters: {minCachedTokenDelta: 500}}, {type: random-picker}]");
        assertThat(pool.startOn(0, TestPool.request(1, 4000)).requestHeaders()).isEmpty();
        assertThat(pool.startOn(0, TestPool.request(1, 4000)).requestHeaders()).isEmpty();

        assertThat(pool.startOn(1, TestPool.request(1, 400, 2, 4000)).requestHeaders())
                .isEmpty();
        assertThat(pool.startOn(1, TestPool.request(1, 4000)).requestHeaders())
                .containsEntry(PeerSource.HEADER, pool.rank(0).address().toString());
    }

    @Test
    void preferIfAvailableIsServedOnlyFromACacheThatADeciderVouchesFor() throws Exception {
        var pool = new TestPool(1, "plugins: [{type: prefix-based-pd-decider, parameters: {nonCachedTokens: 100}}]");
        var blind = new TestPool(1, "plugins: [{type: prefix-cache-scorer}]");
        Request asking = with("prefer", "respond-async, If-Available");

        assertThatThrownBy(() -> pool.start(asking))
                .isInstanceOfSatisfying(
                        Refusal.class, refusal -> assertThat(refusal.kind()).isEqualTo(Refusal.Kind.NOT_CACHED));
        pool.serve(TestPool.request(1, 4000));
        blind.serve(TestPool.request(1, 4000));
        assertThat(pool.serve(asking)).isZero();
        assertThatThrownBy(() -> blind.start(asking)).isInstanceOf(Refusal.class);
    }

    @ParameterizedTest
    @CsvSource({"'{}', 1, 0.05", "'{stalenessPolicy: saturated}', 0.5, 0.5", "'{stalenessPolicy: ignore}', 0, 0"})
    void aStaleEndpointCountsByItsLastPageAndThenByItsRequests(String parameters, double atFirst, double later)
            throws Exception {
        var pool = new TestPool(2, "plugins: [{type: utilization-detector, parameters: " + parameters + "}]");
        var traffic = new Traffic(pool);
        pool.report(0, 10, 0);
        for (int i = 0; i < 10; i++) {
            pool.startOn(0, Request.OPAQUE);
        }

        traffic.pass(5);
        pool.report(1, 0, 0);
        assertThat(traffic.admission.saturation()).isEqualTo(atFirst);
        traffic.pass(60);
        pool.report(1, 0, 0);
        assertThat(traffic.admission.saturation()).isEqualTo(later);
        traffic.pass(5);
        assertThat(traffic.admission.saturation())
                .as("with no fresh page at all")
                .isPositive();
    }

    @Test
    void theFullestDetectorCountsAndARequestMayShortenItsWait() throws Exception {
        var pool = new TestPool(1, """
    featureGates: [flowControl]
    plugins: [{type: concurrency-detector, parameters: {maxConcurrency: 1}}, {type: utilization-detector},
      {type: max-saturation-detector, parameters: {detectors: [utilization-detector, concurrency-detector], stages: {utilization-detector: [prefill]}}}]
    flowControl: {saturationDetector: {pluginRef: max-saturation-detector}}
    """);
        var traffic = new Traffic(pool);
        pool.report(0, 50, 1);
        assertThat(traffic.send(Request.OPAQUE).isWaiting()).isFalse();
        Traffic.Call patient = traffic.send(with("x-llm-d-inference-ttl", "soon"));
        Traffic.Call hurried = traffic.send(with("x-llm-d-inference-ttl", "1.5s"));

        traffic.pass(1.4);
        assertThat(hurried.isWaiting()).isTrue();
        traffic.pass(0.2);
        assertThat(hurried.refusal()).hasMessageContaining("x-llm-d-inference-ttl");
        assertThat(patient.isWaiting()).isTrue();
    }

    @Test
    void theProfilesHeaderIsReadInBothSpellings() throws Exception {
        TestPool pool = poolOf(
                SPLIT.formatted("", "").replaceFirst("disagg-profile-handler.*", "header-profile-handler}],"),
                "prefill a",
                "decode a");

        assertThat(pool.serve(with("x-llm-d-epp-profile", "prefill"))).isZero();
        assertThat(pool.serve(with("epp-profile", "prefill"))).isZero();
    }

    @Test
    void aVideoCountsAsItsSampledFrames() throws Exception {
        var pool = new TestPool(
                1,
                "plugins: [{type: token-producer, parameters: {estimate: {video: {defaultResolution: {width: 1280, height: 720}, frames: {sampled: {temporalPatchSize: 2}}}}}}]");

        assertThat(pool.policy
                        .ofKind(TokenProducer.class)
                        .get(0)
                        .plugin()
                        .estimate()
                        .video()
                        .tokens())
                .isEqualTo(10 * 900);
    }
}
