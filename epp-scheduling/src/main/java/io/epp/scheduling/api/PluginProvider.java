package io.epp.scheduling.api;

import java.util.List;

/** Registers plugin types. Found by {@link java.util.ServiceLoader}. */
public interface PluginProvider {
    List<PluginType<?>> types();
}
