package io.epp.scheduling;

import io.epp.datastore.Address;
import io.epp.scheduling.api.ServedModel;
import org.jspecify.annotations.Nullable;

/** What the engines of a pool have said that they serve, at one moment. */
public interface ModelLists {
    /** For a pool whose engines have listed nothing. */
    ModelLists NONE = new ModelLists() {};

    /** Whether every engine that has a list has the same one, so that the lists prefer none. */
    default boolean areAlike() {
        return true;
    }

    default boolean hasSeveralBases() {
        return false;
    }

    /** Whether any engine lists that name. */
    default boolean lists(String name) {
        return false;
    }

    default boolean hasListed(Address engine) {
        return false;
    }

    /** Whether the engine has listed its models, and that one is not among them. */
    default boolean lacks(Address engine, String name) {
        return false;
    }

    /** A listed name of that model, or of its base if it is an adapter; null if the lists have none. */
    default @Nullable String baseOf(ServedModel model) {
        return null;
    }

    /** The most tokens of a prompt and its answer for that base model there; 0 if that is not known. */
    default long contextLength(Address engine, @Nullable String base) {
        return 0;
    }
}
