"""One KFP component for each stage. A component's function travels as text, so its imports are inside it."""

from functools import partial

from kfp import dsl

from foxhunt.cluster.pods import IMAGE

# The image holds kfp already, so a pod installs nothing when it starts.
stage_component = partial(dsl.component, base_image=IMAGE, install_kfp_package=False)
