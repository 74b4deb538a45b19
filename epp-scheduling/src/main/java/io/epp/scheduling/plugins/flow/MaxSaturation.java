package io.epp.scheduling.plugins.flow;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.plugins.profile.Roles;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The largest of several detectors' saturations. */
public record MaxSaturation(Map<String, SaturationDetector> parts, Map<String, List<Part>> stages)
        implements SaturationDetector {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("max-saturation-detector", Parameters.class, (parameters, context) -> {
                Map<String, SaturationDetector> parts = new LinkedHashMap<>();
                parameters
                        .detectors()
                        .forEach(name -> parts.put(name, context.require(name, SaturationDetector.class)));
                return new MaxSaturation(parts, parameters.stages());
            });

    /** The endpoints that decode, or those that only prefill. An encoder is in neither. */
    public enum Part {
        PREFILL,
        DECODE;

        public List<Endpoint> of(List<Endpoint> endpoints) {
            return endpoints.stream().filter(this::has).toList();
        }

        boolean has(Endpoint endpoint) {
            return Roles.decodes(endpoint) ? this == DECODE : this == PREFILL && Roles.prefills(endpoint);
        }
    }

    record Parameters(List<String> detectors, Map<String, List<Part>> stages) {
        Parameters {
            if (detectors.isEmpty() || !detectors.containsAll(stages.keySet())) {
                throw new IllegalArgumentException("detectors must name at least one, and each that stages names");
            }
        }
    }

    @Override
    public double saturation(List<Endpoint> endpoints, long now, boolean reserving) {
        return parts.keySet().stream()
                .mapToDouble(name -> saturationBy(name, endpoints, now, reserving))
                .max()
                .orElse(0);
    }

    /** That detector's, which is 0 if it is kept to a stage that has none of those endpoints. */
    public double saturationBy(String detector, List<Endpoint> endpoints, long now, boolean reserving) {
        List<Part> kept = stages.getOrDefault(detector, List.of());
        List<Endpoint> own = kept.isEmpty()
                ? endpoints
                : endpoints.stream()
                        .filter(endpoint -> kept.stream().anyMatch(stage -> stage.has(endpoint)))
                        .toList();
        double saturation = own.isEmpty() && !endpoints.isEmpty()
                ? 0
                : Objects.requireNonNull(parts.get(detector)).saturation(own, now, reserving);
        return Double.isNaN(saturation) ? 0 : saturation;
    }
}
