package io.epp.datastore;

import static io.epp.testing.Pools.spec;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.CapturedLog;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class DatastoreSplitTest {
    private final Datastore datastore = new Datastore();

    @Test
    void eachArrivalAndDepartureIsLoggedOnceWithItsReason() {
        List<Port> ports = new ArrayList<>();
        datastore.subscribeToPorts((added, removed) -> ports.addAll(added));
        datastore.replace(List.of(spec(0)), "ready");

        try (var log = new CapturedLog()) {
            datastore.split(Map.of(ports.get(0), Set.of(4, 5)));
            datastore.replace(List.of(spec(0)), "again");
            datastore.replace(List.of(), spec -> "unused", spec -> spec.name() + " was deleted");

            String why = "the metrics page of default/rank-0 shows 2 engines, from 4 to 5";
            assertThat(log.lines())
                    .containsExactly(
                            "endpoint default/rank-0 (127.0.0.1:8000) left: " + why,
                            "endpoint default/rank-0-engine-4 (127.0.0.1:8000) joined: " + why,
                            "endpoint default/rank-0-engine-5 (127.0.0.1:8000) joined: " + why,
                            "endpoint default/rank-0-engine-4 (127.0.0.1:8000) left: rank-0 was deleted",
                            "endpoint default/rank-0-engine-5 (127.0.0.1:8000) left: rank-0 was deleted");
        }
    }

    @Test
    void portStaysWholeWithOneWarningWhileAnEnginesNameIsTaken() {
        List<Port> ports = new ArrayList<>();
        datastore.subscribeToPorts((added, removed) -> ports.addAll(added));
        var specs = List.of(spec(0), new EndpointSpec("default", "rank-0-engine-1", spec(1).address(), Map.of()));
        datastore.replace(specs, "test");

        try (var log = new CapturedLog()) {
            datastore.split(Map.of(ports.get(0), Set.of(0, 1)));
            datastore.replace(specs, "test");

            assertThat(log.lines()).singleElement().asString().contains("default/rank-0", "not split");
        }
    }

    @Property(seed = "4", tries = 50)
    void poolMatchesANaiveModelThroughDiscoveryAndSplits(@ForAll long seed) {
        Random random = new Random(seed);
        Model model = new Model();
        for (int step = 0; step < 25; step++) {
            if (random.nextBoolean()) {
                model.discover(random);
            } else {
                model.split(random);
            }
            model.check();
        }
    }

    /** Drives a datastore, and works out from scratch after each step what it must hold. */
    private static final class Model implements Datastore.Listener {
        private static final List<String> NAMES = List.of("a", "b", "c", "a-engine-1");

        private final Datastore datastore = new Datastore();
        private final Set<Endpoint> announced = new HashSet<>();
        private final Set<Endpoint> everSeen = new HashSet<>();
        private final Map<Port, String> processes = new HashMap<>();
        private final List<Port> everyPort = new ArrayList<>();
        private final Map<String, Set<Integer>> enginesByProcess = new HashMap<>();
        private List<EndpointSpec> discovered = List.of();
        private Map<String, Endpoint> previous = Map.of();

        Model() {
            datastore.subscribe(this);
            datastore.subscribeToPorts((added, removed) -> {
                removed.forEach(port -> assertThat(processes.remove(port)).isNotNull());
                added.forEach(port -> processes.put(port, identity(port.spec())));
                everyPort.addAll(added);
            });
        }

        void discover(Random random) {
            discovered = new ArrayList<>();
            for (String name : NAMES) {
                if (random.nextInt(5) > 0) {
                    Address address = spec(random.nextInt(10) / 9).address();
                    Map<String, String> labels = Map.of("role", "r" + random.nextInt(2));
                    String instance = "uid" + random.nextInt(10) / 9;
                    discovered.add(new EndpointSpec("ns", name, address, labels, instance, EndpointSpec.WHOLE_PORT));
                }
            }
            Collections.shuffle(discovered, random);
            enginesByProcess
                    .keySet()
                    .retainAll(discovered.stream().map(Model::identity).toList());
            datastore.replace(discovered, "test");
        }

        /** Also names ports that have left. */
        void split(Random random) {
            Map<Port, Set<Integer>> splits = new HashMap<>();
            for (Port port : everyPort) {
                if (random.nextInt(3) == 0) {
                    Set<Integer> engines =
                            random.ints(random.nextInt(6), 0, 4).boxed().collect(toSet());
                    splits.put(port, engines);
                    if (processes.containsKey(port)) {
                        enginesByProcess.put(processes.get(port), engines);
                    }
                }
            }
            datastore.split(splits);
        }

        void check() {
            List<Endpoint> pool = datastore.snapshot().endpoints();
            assertThat(pool.stream().map(Endpoint::spec)).containsExactlyElementsOf(expectedSpecs());
            assertThat(pool.stream().map(Endpoint::slot)).doesNotHaveDuplicates();
            assertThat(pool.stream().map(endpoint -> endpoint.spec().id())).doesNotHaveDuplicates();
            assertThat(announced).containsExactlyInAnyOrderElementsOf(pool);
            assertThat(processes.values())
                    .containsExactlyInAnyOrderElementsOf(
                            discovered.stream().map(Model::identity).toList());
            Map<String, Endpoint> present = new HashMap<>();
            for (Endpoint endpoint : pool) {
                String identity = identity(endpoint.spec());
                present.put(identity, endpoint);
                if (previous.containsKey(identity)) {
                    assertThat(endpoint).isSameAs(previous.get(identity));
                } else {
                    assertThat(everSeen.add(endpoint)).as("%s is new", endpoint).isTrue();
                }
            }
            previous = present;
        }

        private List<EndpointSpec> expectedSpecs() {
            List<EndpointSpec> expected = new ArrayList<>();
            for (EndpointSpec port : discovered) {
                var engines = new TreeSet<>(enginesByProcess.getOrDefault(identity(port), Set.of()));
                List<EndpointSpec> ranks = engines.stream()
                        .map(engine -> new EndpointSpec(
                                "ns",
                                port.name() + "-engine-" + engine,
                                port.address(),
                                port.labels(),
                                port.instance(),
                                engine - engines.first()))
                        .toList();
                boolean clash = ranks.stream()
                        .anyMatch(rank ->
                                discovered.stream().anyMatch(other -> other.id().equals(rank.id())));
                expected.addAll(ranks.size() < 2 || clash ? List.of(port) : ranks);
            }
            return expected;
        }

        private static String identity(EndpointSpec spec) {
            return spec.id() + " " + spec.address() + " " + spec.instance() + " " + spec.engineRank();
        }

        @Override
        public void onAdded(Endpoint endpoint) {
            assertThat(datastore.snapshot().endpoints()).contains(endpoint);
            assertThat(announced.add(endpoint)).isTrue();
        }

        @Override
        public void onRemoved(Endpoint endpoint) {
            assertThat(datastore.snapshot().endpoints()).doesNotContain(endpoint);
            assertThat(announced.remove(endpoint)).isTrue();
        }
    }
}
