package io.epp.scheduling.admission;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.Ordering;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.TenantIdentity;
import io.epp.scheduling.api.UsageLimit;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Flow control with policies that a third party could write, each named in a config. */
class CustomPoliciesTest {
    private static final String ONE_AT_A_TIME = "saturationDetector: {pluginRef: d}, ";
    private static final Map<Class<?>, String> SECTIONS = Map.of(
            SaturationDetector.class, "saturationDetector: {pluginRef: NAME}",
            UsageLimit.class, ONE_AT_A_TIME + "usageLimitPolicyPluginRef: NAME",
            Fairness.class, ONE_AT_A_TIME + "defaultPriorityBand: {fairnessPolicyRef: NAME}",
            Ordering.class, ONE_AT_A_TIME + "defaultPriorityBand: {orderingPolicyRef: NAME}",
            TenantIdentity.class,
                    ONE_AT_A_TIME + "defaultPriorityBand: {fairnessPolicyRef: round-robin-fairness-policy}");

    private final List<Lease> admitted = new ArrayList<>();
    private TestPool pool;
    private Admission admission;

    private void start(String name, Class<?> kind, Plugin policy) throws Exception {
        String config = """
                featureGates: [flowControl]
                plugins:
                  - {type: NAME}
                  - {type: round-robin-fairness-policy}
                  - {name: d, type: concurrency-detector, parameters: {maxConcurrency: 1}}
                schedulingProfiles: [{name: default, plugins: []}]
                """ + "flowControl: {" + SECTIONS.get(kind) + "}";
        pool = new TestPool(1, config.replace("NAME", name), PluginType.withoutParameters(name, () -> policy));
        admission = new Admission(pool.scheduler, pool.datastore, pool.clock, delay -> {}, 1000);
        admitted.clear();
    }

    /** Each request's model is its name. If it names its tenant, that is the name's first letter. */
    private void send(boolean namesTenant, String... names) {
        for (String name : names) {
            var unused = admission
                    .submit(
                            new Ticket(1, null, null, new Ticket.Observer() {}),
                            new Request(name, "", Prompt.EMPTY, true),
                            namesTenant ? name.substring(0, 1) : "")
                    .thenAccept(admitted::add);
        }
    }

    /** Ends the requests one by one, and gives the order in which they were admitted. */
    private List<String> drain() {
        for (int done = 0; done < admitted.size(); done++) {
            admitted.get(done).close();
            admission.dispatch();
        }
        return admitted.stream().map(lease -> lease.request().model()).toList();
    }

    @Test
    void detectorSaysWhenThePoolIsFull() throws Exception {
        SaturationDetector twoAtATime =
                (endpoints, now, reserving) -> endpoints.get(0).inFlight() / 2.0;
        start("mine", SaturationDetector.class, twoAtATime);

        send(true, "a1", "a2", "a3");

        assertThat(admitted).hasSize(2);
        assertThat(drain()).containsExactly("a1", "a2", "a3");
    }

    @Test
    void saturationThatIsNotANumberLetsRequestsThrough() throws Exception {
        start("mine", SaturationDetector.class, (SaturationDetector) (endpoints, now, reserving) -> Double.NaN);

        send(true, "a1", "a2");

        assertThat(admitted).hasSize(2);
    }

    @Test
    void usageLimitSaysWhenAPriorityWaits() throws Exception {
        start("mine", UsageLimit.class, (UsageLimit) (saturation, band, priorities) -> saturation < 3);

        send(true, "a1", "a2", "a3", "a4");

        assertThat(admitted).hasSize(3);
    }

    @Test
    void fairnessChoosesTheTenant() throws Exception {
        start("mine", Fairness.class, (Fairness) (priority, waiting, lastServed) -> waiting.last());

        send(true, "a1", "a2", "c1", "b1", "c2");

        assertThat(drain()).containsExactly("a1", "c1", "c2", "b1", "a2");
    }

    @Test
    void fairnessThatChoosesAnEmptyQueueIsCountedAndTheOldestGoes() throws Exception {
        start("faulty", Fairness.class, (Fairness) (priority, waiting, lastServed) -> "nobody");

        send(true, "a1", "c1", "b1", "c2");

        assertThat(drain()).containsExactly("a1", "c1", "b1", "c2");
        assertThat(pool.faults).hasSize(3);
    }

    @Test
    void orderingChoosesTheRequest() throws Exception {
        start("mine", Ordering.class, (Ordering)
                (request, arrival, ttl) -> request.model().length());

        send(true, "first", "longest", "long", "s");

        assertThat(drain()).containsExactly("first", "s", "long", "longest");
    }

    @Test
    void identityFindsTheTenantOfARequestThatNamesNone() throws Exception {
        start("mine", TenantIdentity.class, (TenantIdentity)
                request -> request.model().substring(0, 1));

        send(false, "a1", "a2", "a3", "b1");

        assertThat(drain()).containsExactly("a1", "a2", "b1", "a3");
    }

    @ParameterizedTest
    @ValueSource(
            classes = {SaturationDetector.class, UsageLimit.class, Fairness.class, Ordering.class, TenantIdentity.class
            })
    void policyThatThrowsIsCountedAndRequestsGoInOrderOfArrival(Class<?> kind) throws Exception {
        for (Throwable fault : List.of(
                new IllegalStateException(), new NoClassDefFoundError(), new Refusal(Refusal.Kind.UNAVAILABLE, "no"))) {
            start("faulty", kind, (Plugin) Proxy.newProxyInstance(
                    kind.getClassLoader(), new Class<?>[] {kind}, (proxy, method, arguments) -> {
                        if (method.getDeclaringClass() == Object.class) {
                            return method.invoke(kind, arguments);
                        }
                        throw fault;
                    }));

            send(false, "a1", "c1", "b1");

            assertThat(admitted).hasSize(kind == SaturationDetector.class ? 3 : 1);
            assertThat(drain()).containsExactly("a1", "c1", "b1");
            assertThat(pool.faults).containsOnly("faulty");
        }
    }
}
