package io.epp.datastore.kubernetes;

import static io.epp.datastore.kubernetes.Kind.EXPERIMENTAL_GROUP;
import static io.epp.datastore.kubernetes.Kind.LLM_D_GROUP;
import static io.epp.datastore.kubernetes.Kind.STABLE_GROUP;
import static io.epp.testing.ApiFront.PASS;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.rules.ModelRules.Resolution;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class RuleDiscoveryTest extends DiscoveryRig {
    @BeforeEach
    void createPool() {
        applyPool("llm", 8000);
    }

    @Test
    void newerGroupWinsAndIgnoredObjectsAreReportedOnce() throws Exception {
        applyInBothGroups();

        start(api.admin());
        awaitReady();

        assertThat(resolve("chat", "gold")).isEqualTo(new Resolution("newer", "canary", 10));
        applyObjective(EXPERIMENTAL_GROUP, "silver", 5);
        applyObjective(LLM_D_GROUP, "gold", 11);
        eventually(() -> assertThat(priorityOf("gold")).isEqualTo(11));
        assertThat(priorityOf("silver")).isZero();
        assertThat(log.warnings()).hasSize(2).allMatch(line -> line.contains("are ignored"));
    }

    @Test
    void accountBarredFromTheNewerGroupUsesTheOlder() throws Exception {
        applyInBothGroups();

        start(clientAllowed(
                "'', " + STABLE_GROUP + ", " + EXPERIMENTAL_GROUP,
                "pods, inferencepools, inferenceobjectives, inferencemodelrewrites"));
        awaitReady();

        eventually(() -> {
            skip(ResourceCache.OPTIONAL_KIND_RETRY.dividedBy(100));
            assertThat(resolve("chat", "gold")).isEqualTo(new Resolution("older", "canary", 1));
        });
        assertThat(linesWith("doing without inferenceobjectives.llm-d.ai"))
                .singleElement()
                .asString()
                .contains("403");
        assertThat(linesWith("doing without inferencemodels.")).hasSize(1);
        eventually(() -> assertThat(discovery.isConnected()).isTrue());
    }

    @Test
    void missingCrdsAreOneLineEachAndAreNoticedOnceInstalled() throws Exception {
        applyObjective(LLM_D_GROUP, "gold", 10);
        var front = newFront();
        front.answer(request -> request.contains("/v1alpha2/") || request.contains("/llm-d.ai/") ? 404 : PASS);

        start(front);
        awaitReady();
        assertThat(discovery.isConnected()).isTrue();
        assertThat(resolve("chat", "gold")).isEqualTo(new Resolution("chat", "", 0));

        front.answer(request -> request.contains("/" + EXPERIMENTAL_GROUP + "/") ? 404 : PASS);
        skip(ResourceCache.OPTIONAL_KIND_RETRY);
        eventually(() -> assertThat(priorityOf("gold")).isEqualTo(10));
        assertThat(linesWith("CRD is not installed")).hasSize(6);
        assertThat(log.warnings()).isEmpty();
    }

    @Test
    void v1IsReadWhereV1alpha2IsNotServed() throws Exception {
        applyObjective(LLM_D_GROUP, "gold", 10);
        var front = newFront();
        front.answer(request -> request.contains("/v1alpha2/") ? 404 : PASS);

        start(front);
        awaitReady();
        assertThat(priorityOf("gold")).isEqualTo(10);
    }

    @Test
    void lastingRefusalFallsBackOnTheOlderGroup() throws Exception {
        applyInBothGroups();
        var front = newFront();
        start(front);
        awaitReady();

        front.answer(request -> request.contains("/llm-d.ai/") ? 403 : PASS);
        front.proxy().cut();
        front.proxy().restore();

        soon(() -> assertThat(resolve("chat", "gold")).isEqualTo(new Resolution("older", "canary", 1)));
    }

    @Test
    void brokenOptionalKindHoldsBackReadinessOnlyForAWhile() throws Exception {
        startPod("a", "127.0.0.2");
        var front = newFront();
        front.answer(request -> request.contains("/inferencemodels") ? 500 : PASS);

        start(front);
        awaitOneLine("cannot read inferencemodels");
        awaitEndpoints("a-rank-0 127.0.0.2:8000");
        skip(KubernetesDiscovery.PATIENCE_FOR_RULES);

        awaitReady();
    }

    @Test
    void onlyLiveObjectsThatNameThisPoolAndGroupApply() throws Exception {
        String kind = "InferenceObjective";
        applyAlpha(LLM_D_GROUP, kind, "other-name", "priority: 1, poolRef: {name: other}");
        applyAlpha(LLM_D_GROUP, kind, "other-group", "priority: 1, poolRef: {name: pool, group: example.com}");
        applyAlpha(LLM_D_GROUP, kind, "other-kind", "priority: 1, poolRef: {name: pool, kind: Other}");
        start(api.admin());
        awaitReady();

        assertThat(priorityOf("other-name")).isZero();
        assertThat(priorityOf("other-group")).isZero();
        assertThat(priorityOf("other-kind")).isOne();

        beginTerminating(object(LLM_D_GROUP, kind, "other-kind"));
        eventually(() -> assertThat(priorityOf("other-kind")).isZero());
    }

    @Test
    void inferenceModelsGiveTargetsAndPriorities() throws Exception {
        String ours = ", poolRef: {name: pool, group: " + STABLE_GROUP + "}";
        applyModel("chat", "criticality: Critical, targetModels: [{name: lora, weight: 3}]" + ours);
        applyModel("batch", "criticality: Sheddable" + ours);
        applyModel("of-alpha-pool", "criticality: Critical, poolRef: {name: pool}");
        applyObjective(LLM_D_GROUP, "spare", -5);

        start(api.admin());
        awaitReady();

        assertThat(resolve("chat", "")).isEqualTo(new Resolution("lora", "chat", 1));
        assertThat(resolve("batch", "")).isEqualTo(new Resolution("batch", "", -1));
        assertThat(resolve("of-alpha-pool", "").priority()).isZero();
    }

    @Test
    void unparsableObjectCostsOnlyItself() throws Exception {
        applyObjective(EXPERIMENTAL_GROUP, "huge", 1L << 40);
        var front = newFront();
        front.answer(request -> request.contains("/llm-d.ai/") ? 404 : PASS);
        start(front);
        awaitReady();

        applyObjective(EXPERIMENTAL_GROUP, "gold", 10);

        eventually(() -> assertThat(priorityOf("gold")).isEqualTo(10));
        assertThat(priorityOf("huge")).isZero();
        assertThat(log.warnings()).singleElement().asString().endsWith("/huge: spec.priority must be a 32-bit integer");
    }

    private void applyInBothGroups() {
        applyObjective(LLM_D_GROUP, "gold", 10);
        applyObjective(EXPERIMENTAL_GROUP, "gold", 1);
        applyRewrite(LLM_D_GROUP, "newer");
        applyRewrite(EXPERIMENTAL_GROUP, "older");
    }

    private void applyRewrite(String group, String target) {
        String rule = "{matches: [{model: {value: chat}}], targets: [{modelRewrite: " + target + "}]}";
        applyAlpha(group, "InferenceModelRewrite", "canary", "poolRef: {name: pool}, rules: [" + rule + "]");
    }

    private void applyModel(String name, String spec) {
        applyAlpha(EXPERIMENTAL_GROUP, "InferenceModel", name, "modelName: " + name + ", " + spec);
    }
}
