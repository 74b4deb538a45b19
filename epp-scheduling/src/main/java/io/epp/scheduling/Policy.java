package io.epp.scheduling;

import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.Trait;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The live plugins of one config. They hold state, so a policy serves one {@link Scheduler}.
 *
 * @param plugins every plugin in use, those in the profiles included
 * @param traits those that any of them declares
 */
public record Policy(
        Named<ProfileHandler> handler,
        Map<String, Profile> profiles,
        AdmissionPolicy admission,
        List<Named<?>> plugins,
        Set<Trait> traits) {
    public <T extends Plugin> List<Named<T>> ofKind(Class<T> kind) {
        return plugins.stream()
                .filter(named -> kind.isInstance(named.plugin()))
                .map(named -> named.as(kind))
                .toList();
    }
}
