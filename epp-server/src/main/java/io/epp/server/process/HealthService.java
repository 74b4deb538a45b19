package io.epp.server.process;

import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.epp.server.admin.PickerState;
import io.epp.server.pool.PoolConnection;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.stub.StreamObserver;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** gRPC health. {@code liveness} always passes; without an election, any other name that a chart probes is readiness. */
final class HealthService extends HealthGrpc.HealthImplBase {
    private static final Set<String> READINESS = Set.of("", "readiness", ExternalProcessorGrpc.SERVICE_NAME);

    private volatile @Nullable PoolConnection pool;
    private volatile BooleanSupplier checksPassed = () -> false;
    private volatile boolean draining;

    /** Until this is called, the server is still starting. */
    void follow(PoolConnection started, BooleanSupplier checks) {
        checksPassed = checks;
        pool = started;
    }

    void startDraining() {
        draining = true;
    }

    @Override
    public void check(HealthCheckRequest request, StreamObserver<HealthCheckResponse> reply) {
        reply.onNext(HealthCheckResponse.newBuilder()
                .setStatus(statusOf(request.getService()))
                .build());
        reply.onCompleted();
    }

    private ServingStatus statusOf(String service) {
        PoolConnection current = pool;
        if (service.equals("liveness")) {
            return ServingStatus.SERVING;
        }
        if (current != null && current.holdsElections() && !READINESS.contains(service)) {
            return ServingStatus.SERVICE_UNKNOWN;
        }
        return isReady() ? ServingStatus.SERVING : ServingStatus.NOT_SERVING;
    }

    boolean isReady() {
        return state() == PickerState.SERVING;
    }

    PickerState state() {
        PoolConnection current = pool;
        if (draining) {
            return PickerState.DRAINING;
        }
        if (current == null || !checksPassed.getAsBoolean()) {
            return PickerState.NOT_READY;
        }
        if (current.isReady()) {
            return PickerState.SERVING;
        }
        return current.holdsElections() && current.isLoaded() ? PickerState.STANDBY : PickerState.NOT_READY;
    }
}
