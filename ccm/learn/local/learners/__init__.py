"""One module for each name in the language's `LEARNERS`; `learner_class` finds it by that name."""
