package io.epp.sim.workload;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class DemoWorkloadTest {
    private final List<WorkloadRequest> workload = DemoWorkload.generate(400, 1);

    @Test
    void seedDecidesTheRequests() {
        assertThat(DemoWorkload.generate(400, 1)).isEqualTo(workload);
        assertThat(firstBlocks(DemoWorkload.generate(400, 2))).doesNotContainAnyElementsOf(firstBlocks(workload));
    }

    @Test
    void usesBothApisStreamedAndNotInOrderOfArrival() {
        assertThat(workload.stream()
                        .map(request -> List.of(request.api(), request.streamed()))
                        .distinct())
                .hasSize(4);
        assertThat(workload).map(WorkloadRequest::arrivalNanos).isSorted();
    }

    @Test
    void mostRequestsButNotAllStartLikeAnEarlierOne() {
        assertThat(firstBlocks(workload)).hasSizeBetween(60, 160);
    }

    private static List<Long> firstBlocks(List<WorkloadRequest> requests) {
        return requests.stream()
                .map(request -> request.prompt().passages().get(0).id())
                .distinct()
                .toList();
    }
}
