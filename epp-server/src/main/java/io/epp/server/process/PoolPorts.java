package io.epp.server.process;

import com.google.common.base.Throwables;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.epp.server.extproc.ExtProcService;
import io.epp.server.pool.Pools;
import io.epp.server.support.SetupException;
import io.grpc.Server;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The ext-proc ports that come and go with the pools that name them. */
final class PoolPorts implements Pools.Ports, AutoCloseable {
    private static final Duration RETRY = Duration.ofSeconds(2);

    private record Failure(String cause, long at) {}

    private final Listeners listeners;
    private final ExtProcService service;
    private final Pools pools;
    private final int grpcPort;
    private final @Nullable Integer sharedPort;
    private final Map<Integer, Server> open = new HashMap<>();
    private final Map<Integer, Failure> failures = new HashMap<>();

    /** These take no new streams, and end with their last. */
    private final List<Server> closing = new ArrayList<>();

    private boolean isClosed;

    /** The two ports of the flags are open already. */
    PoolPorts(Listeners listeners, ExtProcService service, Pools pools, int grpcPort, @Nullable Integer sharedPort) {
        this.listeners = listeners;
        this.service = service;
        this.pools = pools;
        this.grpcPort = grpcPort;
        this.sharedPort = sharedPort;
    }

    @Override
    public boolean isShared(int port) {
        return Objects.equals(sharedPort, port);
    }

    @Override
    public synchronized Map<Integer, String> keepOpen(Set<Integer> ports) {
        for (int gone : Sets.difference(open.keySet(), ports).immutableCopy()) {
            closing.add(Objects.requireNonNull(open.remove(gone)).shutdown());
        }
        closing.removeIf(Server::isTerminated);
        failures.keySet().retainAll(ports);
        ports.stream()
                .filter(port -> !isClosed && port != grpcPort && !open.containsKey(port))
                .forEach(this::openIfDue);
        return Map.copyOf(Maps.transformValues(failures, Failure::cause));
    }

    private void openIfDue(int port) {
        Failure last = failures.get(port);
        if (last != null && System.nanoTime() - last.at() < RETRY.toNanos()) {
            return;
        }
        Server server = null;
        try {
            server = listeners.extProcOn(service, pools.onPort(port), port).build();
            open.put(port, server.start());
            failures.remove(port);
        } catch (IOException | SetupException e) {
            failures.put(
                    port, new Failure(String.valueOf(Throwables.getRootCause(e).getMessage()), System.nanoTime()));
            if (server != null) {
                // gRPC keeps every server that was built until it is shut down.
                server.shutdown();
            }
        }
    }

    @Override
    public synchronized void close() {
        isClosed = true;
        keepOpen(Set.of());
        Listeners.stop(closing);
    }
}
