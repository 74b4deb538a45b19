package io.epp.datastore.kubernetes;

import static io.epp.testing.ApiFront.PASS;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.testing.TcpProxy;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DiscoveryOutageTest extends DiscoveryRig {
    private static final String A = "a-rank-0 127.0.0.2:8000";
    private static final String B = "b-rank-0 127.0.0.3:8000";

    @BeforeEach
    void createPool() {
        applyPool("llm", 8000);
        startPod("a", "127.0.0.2");
        startPod("b", "127.0.0.3");
    }

    @Test
    void outageKeepsTheLastGoodSetWithOneWarningAndOneRecoveryLine() throws Exception {
        applyObjective(Kind.LLM_D_GROUP, "gold", 10);
        TcpProxy proxy = newProxy();
        startThrough(proxy);
        awaitReady();
        List<Endpoint> before = datastore.snapshot().endpoints();

        proxy.cut();
        pod("b").delete();
        eventually(() -> assertThat(discovery.isConnected()).isFalse());
        assertThat(endpoints()).containsExactlyInAnyOrder(A, B);
        assertThat(priorityOf("gold")).isEqualTo(10);
        assertThat(discovery.isReady()).isTrue();

        proxy.restore();
        awaitEndpoints(A);
        eventually(() -> assertThat(discovery.isConnected()).isTrue());
        assertThat(before).containsAll(datastore.snapshot().endpoints());
        assertThat(log.warnings()).singleElement().asString().contains("API is unavailable");
        assertThat(linesWith("available again")).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(ints = {410, 504})
    void watchThatCannotResumeIsReplacedByAFreshList(int status) throws Exception {
        var front = newFront();
        start(front);
        awaitReady();

        front.proxy().cut();
        pod("b").delete();
        var relisted = new AtomicBoolean();
        front.answer(request -> {
            if (request.contains("/pods?") && !request.contains("watch=true")) {
                relisted.set(true);
            }
            return request.contains("/pods?") && !relisted.get() ? status : PASS;
        });
        front.proxy().restore();

        awaitEndpoints(A);
        assertThat(relisted).isTrue();
        awaitOneLine("left: pod was deleted");
    }

    @Test
    void halfOpenWatchIsReplacedAfterItsSilence() throws Exception {
        var front = newFront();
        start(front);
        awaitReady();

        front.proxy().freeze();
        pod("b").delete();
        skip(InformerRun.LONGEST_SILENCE);

        soon(() -> assertThat(endpoints()).containsExactly(A));
    }

    @Test
    void waitsForAnApiThatIsDownAtStart() throws Exception {
        TcpProxy proxy = newProxy();
        proxy.cut();

        startThrough(proxy);
        awaitOneLine("API is unavailable");
        assertThat(discovery.isReady()).isFalse();
        assertThat(discovery.isConnected()).isFalse();

        proxy.restore();
        awaitReady();
        assertThat(endpoints()).containsExactlyInAnyOrder(A, B);
    }

    @Test
    void waitsForThePoolCrdSayingSoOnce() throws Exception {
        var front = newFront();
        front.answer(request -> request.contains("/inferencepools") ? 404 : PASS);

        start(front);
        eventually(() -> assertThat(front.requests())
                .filteredOn(request -> request.contains("/inferencepools"))
                .hasSizeGreaterThan(2));
        assertThat(discovery.isReady()).isFalse();

        front.answer(request -> PASS);
        awaitReady();
        assertThat(log.warnings()).singleElement().asString().contains("inferencepools", "CRD is not installed");
    }

    @Test
    void waitsForTheRightToReadPods() throws Exception {
        start(clientAllowed(Kind.STABLE_GROUP, "inferencepools"));
        awaitOneLine("cannot read pods: pods is forbidden");
        assertThat(discovery.isReady()).isFalse();

        allow("'', " + Kind.STABLE_GROUP, "pods, inferencepools");

        awaitReady();
        assertThat(endpoints()).containsExactlyInAnyOrder(A, B);
    }

    @Test
    void malformedSelectorIsReportedInTheServersWords() throws Exception {
        start(api.admin(), new PoolSource.Selector(namespace, "app in llm", List.of(8000)));

        awaitOneLine("cannot read pods: unable to parse requirement");
        assertThat(discovery.isReady()).isFalse();
    }

    private TcpProxy newProxy() throws Exception {
        return closedAfter(new TcpProxy(api.port()));
    }

    private void startThrough(TcpProxy proxy) throws Exception {
        String token = api.admin().getConfiguration().getAutoOAuthToken();
        start(closedAfter(KubernetesClients.create(api.kubeconfig(token, proxy.port()))));
    }
}
