package io.epp.scheduling.plugins.profile;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.epp.datastore.EndpointSpec;
import io.epp.datastore.Health;
import io.epp.kvevents.KvEvent;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Placement.Split;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SplitHandlersTest {
    private static final String PROFILES = """
            schedulingProfiles:
              - {name: decode, plugins: [{pluginRef: decode-filter}]}
              - {name: prefill, plugins: [{pluginRef: prefill-filter}]}
            """;

    /** An empty role is no label. */
    private static TestPool pool(String config, String... roles) throws Exception {
        var pool = new TestPool(roles.length, config);
        List<EndpointSpec> specs = new ArrayList<>();
        for (int rank = 0; rank < roles.length; rank++) {
            EndpointSpec spec = pool.rank(rank).spec();
            specs.add(new EndpointSpec(
                    spec.namespace(),
                    spec.name(),
                    spec.address(),
                    roles[rank].isEmpty() ? Map.of() : Map.of("llm-d.ai/role", roles[rank])));
        }
        pool.datastore.replace(specs, "relabelled");
        return pool;
    }

    private static TestPool byDefault(String... roles) throws Exception {
        return pool(ConfigLoader.defaultText(), roles);
    }

    private static TestPool with(String plugins, String... roles) throws Exception {
        return pool("plugins: [{type: decode-filter}, {type: prefill-filter}, " + plugins + "]\n" + PROFILES, roles);
    }

    private static Split splitOf(TestPool pool, Request request) throws Exception {
        try (Lease lease = pool.start(request)) {
            return lease.placement().split();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "prefill,true,false",
        "encode-prefill,true,false",
        "decode,false,true",
        "'',false,true",
        "both,true,true",
        "prefill-decode,true,true",
        "encode-prefill-decode,true,true",
        "encode,false,false",
        "encode-decode,false,false"
    })
    void rolesDecideWhoPrefillsAndWhoDecodes(String role, boolean prefills, boolean decodes) throws Exception {
        assertThat(catchThrowable(() ->
                                pool("plugins: [{type: prefill-filter}]", role).serve(request(1, 8)))
                        == null)
                .isEqualTo(prefills);
        assertThat(catchThrowable(() ->
                                pool("plugins: [{type: decode-filter}]", role).serve(request(1, 8)))
                        == null)
                .isEqualTo(decodes);
    }

    @Test
    void prefillEndpointHealsByTheFirstOutput() throws Exception {
        TestPool pool = byDefault("prefill", "decode");
        try (Lease lease = pool.start(request(1, 9000))) {
            pool.datastore.noteOutcome(pool.rank(0), Health.Outcome.UNREACHABLE, pool.clock.nanos());
            assertThat(pool.rank(0).health().isFailing()).isTrue();

            lease.onFirstChunk();
        }
        assertThat(pool.rank(0).health().isFailing()).isFalse();
    }

    @Test
    void byDefaultOnlyLongUncachedPromptsAreSplitAndPrefillPodsGetNoWholeRequest() throws Exception {
        TestPool pool = byDefault("prefill", "decode");

        assertThat(pool.spread(request(1, 100), 20)).containsExactly(0, 20);
        assertThat(pool.spread(Request.OPAQUE, 20)).containsExactly(0, 20);
        assertThat(splitOf(pool, request(2, 2047))).isEqualTo(Split.DECODE_ONLY);
        assertThat(splitOf(pool, request(3, 2048))).isEqualTo(Split.PREFILL_DECODE);
        assertThat(splitOf(pool, request(3, 2048, 4, 500))).isEqualTo(Split.DECODE_ONLY);
        assertThat(splitOf(byDefault("", ""), request(3, 9000))).isEqualTo(Split.NOT_ASKED);
        assertThat(splitOf(byDefault("both"), request(3, 9000))).isEqualTo(Split.DECODE_ONLY);
    }

    @Test
    void f7PrefillCountsFromThePickToTheFirstChunk() throws Exception {
        TestPool pool = byDefault("prefill", "prefill", "decode");

        Lease slow = pool.start(request(1, 9000));
        Lease fast = pool.start(request(2, 3000));
        pool.clock.advance(Duration.ofMinutes(10));
        assertThat(pool.inFlight()).containsExactly(1, 1, 2);

        fast.onFirstChunk();
        Lease next = pool.start(request(3, 3000));
        assertThat(next.placement().prefill()).isSameAs(fast.placement().prefill());

        List.of(slow, fast, next).forEach(Lease::close);
        assertThat(pool.inFlight()).containsOnly(0);
    }

    @Test
    void f32WithNoPrefillEndpointDecodeRunsAloneOrTheRequestIsRefused() throws Exception {
        assertThat(splitOf(byDefault("decode"), request(1, 9000))).isEqualTo(Split.NO_PREFILL_ENDPOINT);

        TestPool strict = with(
                "{type: disagg-profile-handler, parameters: {stageOrder: prefill-first, whenNoPrefill: refuse}}",
                "decode");
        assertThatThrownBy(() -> strict.start(request(1, 9000)))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining("no prefill endpoint");
        assertThat(strict.inFlight()).containsOnly(0);
    }

    @Test
    void poolOfPrefillPodsAloneIsUnavailable() {
        assertThatThrownBy(() -> byDefault("prefill").start(request(1, 8)))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining("role that decodes");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {type: pd-profile-handler}                                                                    | 1   | true
            {type: pd-profile-handler, parameters: {threshold: 400}}                                      | 99  | false
            {type: pd-profile-handler, parameters: {threshold: 400}}, {type: prefill-header-handler}      | 100 | true
            {type: pd-profile-handler}, {type: prefix-based-pd-decider, parameters: {nonCachedTokens: 16}} | 15  | false
            {type: pd-profile-handler}, {type: prefix-based-pd-decider, parameters: {nonCachedTokens: 16}} | 16  | true
            {type: pd-profile-handler}, {type: prefix-based-pd-decider}                                   | 999 | false
            {type: pd-profile-handler}, {type: prefix-based-pd-decider, parameters: {nonCachedTokens: 1, promptTokens: 50}} | 49 | false
            {type: disagg-profile-handler}                                                                | 999 | false
            {type: disagg-profile-handler, parameters: {deciderPluginName: always-disagg-pd-decider}}     | 1   | true
            {type: disagg-profile-handler, parameters: {deciders: {prefill: always-disagg-pd-decider}}}   | 1   | true
            """)
    void eachGenerationsParametersSayWhenToSplit(String plugins, int tokens, boolean split) throws Exception {
        assertThat(splitOf(with(plugins, "prefill", "decode"), request(1, tokens)))
                .isEqualTo(split ? Split.PREFILL_DECODE : Split.DECODE_ONLY);
    }

    @Test
    void deciderReadsThePreciseIndexWhereThereIsOne() throws Exception {
        TestPool pool = pool(ConfigLoader.shippedText("precise.yaml"), "prefill", "decode");
        var prompt = new Prompt.Builder();
        IntStream.range(0, 4096).forEach(prompt::tokenId);
        var request = new Request("model", "", prompt.build(), true);
        splitOf(pool, request);
        pool.clock.advance(Duration.ofSeconds(2));

        pool.policy
                .ofKind(PrecisePrefixCacheProducer.class)
                .get(0)
                .plugin()
                .apply(pool.rank(1), "", List.of(new KvEvent.Cleared()));

        assertThat(splitOf(pool, request)).isEqualTo(Split.PREFILL_DECODE);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            profiles: {decode: d}                                              | a scheduling profile named "d"
            decodeProfile: decode, deciders: {}                                | cannot be mixed
            stageOrder: prefill-first, deciders: {prefill: decode-filter}      | takes no prefill decider
            deciders: {prefill: decode-filter}                                 | not a Decider
            """)
    void badParametersAreNamed(String parameters, String message) {
        assertThatThrownBy(() -> with("{type: disagg-profile-handler, parameters: {" + parameters + "}}", "decode"))
                .hasMessageContaining(message);
    }
}
