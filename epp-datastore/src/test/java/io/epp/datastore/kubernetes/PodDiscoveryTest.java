package io.epp.datastore.kubernetes;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PodDiscoveryTest extends DiscoveryRig {
    @Test
    void eachTargetPortOfEachSelectedPodIsAnEndpointOnceReady() throws Exception {
        applyPool("llm", 8001, 8000);
        startPod("a", "127.0.0.2");
        api.startPod(namespace, "other-app", "127.0.0.3", Map.of("app", "web"));
        api.startPod(api.newNamespace(), "other-namespace", "127.0.0.4", Map.of("app", "llm"));

        start(api.admin());
        awaitReady();

        assertThat(endpoints()).containsExactly("a-rank-0 127.0.0.2:8001", "a-rank-1 127.0.0.2:8000");
        var spec = datastore.snapshot().endpoints().get(0).spec();
        assertThat(spec.namespace()).isEqualTo(namespace);
        assertThat(spec.labels()).isEqualTo(Map.of("app", "llm"));
        assertThat(spec.instance()).isEqualTo(pod("a").get().getMetadata().getUid());
        assertThat(spec.pod()).isEqualTo(new EndpointSpec.PodPort("a", 0));
        assertThat(discovery.isConnected()).isTrue();
        assertThat(log.warnings()).isEmpty();
    }

    @Test
    void followsAnAlphaPool() throws Exception {
        applyAlpha(
                Kind.EXPERIMENTAL_GROUP,
                "InferencePool",
                "pool",
                "selector: {app: llm, tier: gpu}, targetPortNumber: 8000, extensionRef: {name: epp}");
        api.startPod(namespace, "a", "127.0.0.2", Map.of("app", "llm", "tier", "gpu"));
        startPod("one-label-short", "127.0.0.3");

        start(api.admin(), new PoolSource.Pool(namespace, Kind.EXPERIMENTAL_GROUP, "pool"));

        awaitEndpoints("a-rank-0 127.0.0.2:8000");
    }

    @Test
    void selectorModeTakesFullSyntaxAndNeedsOnlyPods() throws Exception {
        startPod("a", "127.0.0.2");
        api.startPod(namespace, "b", "127.0.0.3", Map.of("app", "llm", "canary", "yes"));
        api.startPod(namespace, "c", "127.0.0.4", Map.of("app", "llm", "tier", "cpu"));
        api.startPod(namespace, "d", "127.0.0.5", Map.of("app", "web"));

        start(
                clientAllowed("''", "pods"),
                new PoolSource.Selector(namespace, "app in (llm, vllm),!canary,tier!=cpu", List.of(8000)));
        awaitReady();

        assertThat(endpoints()).containsExactly("a-rank-0 127.0.0.2:8000");
        assertThat(linesWith("doing without")).isEmpty();
    }

    @Test
    void podsLeaveEachForItsOwnReason() throws Exception {
        List<String> names = List.of("unready", "terminating", "deleted", "evicted", "relabelled");
        names.forEach(name -> startPod(name, "127.0.1." + (names.indexOf(name) + 1)));
        startServing(8000);

        patchStatus("unready", "{\"conditions\": [{\"type\": \"Ready\", \"status\": \"False\"}]}");
        beginTerminating(pod("terminating"));
        patchStatus("evicted", "{\"phase\": \"Failed\", \"reason\": \"Evicted\", \"podIP\": null, \"podIPs\": null}");
        pod("relabelled").patch(MERGE, "{\"metadata\": {\"labels\": {\"app\": \"debug\"}}}");
        awaitEndpoints("deleted-rank-0 127.0.1.3:8000");
        pod("deleted").delete();

        awaitEndpoints();
        eventually(() -> assertThat(linesWith(" left: ")).hasSize(names.size()));
        assertThat(linesWith("left: pod is not Ready"))
                .singleElement()
                .asString()
                .contains("unready");
        assertThat(linesWith("left: pod is terminating")).anyMatch(line -> line.contains("terminating-rank-0"));
        assertThat(linesWith("left: pod has no IP")).singleElement().asString().contains("evicted");
        assertThat(linesWith("left: pod was deleted")).anyMatch(line -> line.contains("relabelled-rank-0"));
        assertThat(linesWith("joined: pod is Ready")).hasSize(names.size());
        assertThat(discovery.isReady()).isTrue();
    }

    @Test
    void activePortsApplyLiveWithoutShiftingRanks() throws Exception {
        startPod("a", "127.0.0.2");
        startServing(8000, 8001);

        annotate("a", ActivePorts.OLDER_ANNOTATION, "8001, 9000, junk");
        awaitEndpoints("a-rank-1 127.0.0.2:8001");
        awaitOneLine("left: port is not active");

        annotate("a", ActivePorts.ANNOTATION, "");
        awaitEndpoints();

        annotate("a", ActivePorts.ANNOTATION, "8000");
        awaitEndpoints("a-rank-0 127.0.0.2:8000");
        awaitOneLine("joined: port is active");
    }

    @Test
    void changedSelectorOrPortsNeverLeaveThePoolEmpty() throws Exception {
        startPod("a", "127.0.0.2");
        api.startPod(namespace, "b", "127.0.0.3", Map.of("app", "next"));
        startServing(8000);
        List<String> servingAtEachDeparture = new CopyOnWriteArrayList<>();
        datastore.subscribe(new Datastore.Listener() {
            @Override
            public void onAdded(Endpoint endpoint) {}

            @Override
            public void onRemoved(Endpoint endpoint) {
                servingAtEachDeparture.add(endpoints() + " " + discovery.isReady());
            }
        });

        applyPool("next", 8000);
        awaitOneLine("left: pool's selector changed");
        applyPool("next", 9000);
        awaitOneLine("left: pool's ports changed");

        eventually(() -> assertThat(servingAtEachDeparture)
                .containsExactly("[b-rank-0 127.0.0.3:8000] true", "[b-rank-0 127.0.0.3:9000] true"));
    }

    @Test
    void podRecreatedWhilePortsChangeAndItsOldAddressIsReusedEndsInTheFinalState() throws Exception {
        startPod("a", "127.0.0.2");
        startServing(8000);
        Endpoint original = datastore.snapshot().endpoints().get(0);

        pod("a").delete();
        applyPool("llm", 8000, 8001);
        startPod("a", "127.0.0.3");
        startPod("b", "127.0.0.2");

        awaitEndpoints(
                "a-rank-0 127.0.0.3:8000",
                "a-rank-1 127.0.0.3:8001",
                "b-rank-0 127.0.0.2:8000",
                "b-rank-1 127.0.0.2:8001");
        assertThat(datastore.snapshot().endpoints()).noneMatch(endpoint -> endpoint == original);
    }

    @Test
    void newerPodWinsASharedAddressButNotTheWholeIp() throws Exception {
        startPod("a", "127.0.0.2");
        startServing(8000, 8001);
        // Creation times are in whole seconds.
        Instant created = Instant.parse(pod("a").get().getMetadata().getCreationTimestamp());
        eventually(() -> assertThat(Instant.now()).isAfter(created.plusSeconds(1)));

        startPod("b", "127.0.0.2");
        awaitEndpoints("b-rank-0 127.0.0.2:8000", "b-rank-1 127.0.0.2:8001");
        eventually(
                () -> assertThat(linesWith("left: a newer pod has its address")).hasSize(2));

        annotate("b", ActivePorts.ANNOTATION, "8001");
        awaitEndpoints("a-rank-0 127.0.0.2:8000", "b-rank-1 127.0.0.2:8001");
    }

    @Test
    void ipv6PodHasABracketedAddress() throws Exception {
        startPod("a", "::1");

        startServing(8000);

        assertThat(endpoints()).containsExactly("a-rank-0 [::1]:8000");
    }

    @Test
    void relabelledEndpointKeepsItsIdentity() throws Exception {
        startPod("a", "127.0.0.2");
        startServing(8000);
        Endpoint endpoint = datastore.snapshot().endpoints().get(0);

        pod("a").patch(MERGE, "{\"metadata\": {\"labels\": {\"role\": \"decode\"}}}");

        eventually(() -> assertThat(endpoint.spec().labels()).containsEntry("role", "decode"));
    }

    @Test
    void pagedListArrivesAsOneChange() throws Exception {
        IntStream.range(0, 260).parallel().forEach(i -> startPod("p" + i, "127.2." + i / 200 + "." + (i % 200 + 1)));
        applyPool("llm", 8000, 8001);
        var front = newFront();

        start(front);
        eventually(() -> assertThat(endpoints()).isNotEmpty());

        assertThat(endpoints()).hasSize(520);
        assertThat(front.requests()).anyMatch(request -> request.contains("/pods?") && request.contains("continue="));
    }

    @Test
    void poolThatGoesDropsEndpointsAndReadinessButKeepsRules() throws Exception {
        startPod("a", "127.0.0.2");
        applyObjective(Kind.LLM_D_GROUP, "gold", 10);
        start(api.admin());
        awaitOneLine("absent or terminating");
        assertThat(discovery.isReady()).isFalse();
        var pool = object(Kind.STABLE_GROUP, "InferencePool", "pool");

        for (Runnable removal : List.<Runnable>of(pool::delete, () -> beginTerminating(pool))) {
            applyPool("llm", 8000);
            awaitReady();
            assertThat(endpoints()).hasSize(1);

            removal.run();

            eventually(() -> assertThat(discovery.isReady()).isFalse());
            assertThat(endpoints()).isEmpty();
            assertThat(priorityOf("gold")).isEqualTo(10);
        }
    }

    private void startServing(int... ports) throws Exception {
        applyPool("llm", ports);
        start(api.admin());
        awaitReady();
    }

    private void annotate(String pod, String key, String value) {
        pod(pod).patch(MERGE, "{\"metadata\": {\"annotations\": {\"%s\": \"%s\"}}}".formatted(key, value));
    }

    private void patchStatus(String pod, String status) {
        pod(pod).subresource("status").patch(MERGE, "{\"status\": " + status + "}");
    }
}
