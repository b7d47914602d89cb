"""Which kernels a model needs, by the names of the jobs in `runtime/versions.txt`."""

from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.runtime import FeaturelangError, using_threads
from featurelang.runtime.ahead import CACHE_HINT, compile_jobs, expect_jobs, listed_versions


def job_name(activity: str, recipe: Recipe) -> str:
    """The activity is `train` or `score`, for a plain spec, or `answer`, for all that a model can do."""
    return f"{activity}:{recipe.name_of('model').partition('(')[0].strip()}"


def expect(recipe: Recipe, *activities: str) -> None:
    """Lets spare cores compile for these activities, should the cache turn out to lack a kernel."""
    expect_jobs(*(job_name(activity, recipe) for activity in activities))


def compile_kernels(*models: Model, threads: int | None = None) -> int:
    """Fills the cache with the kernels that these models can call or, given none, with those of training too.

    Returns their number. They are also loaded into this process.
    """
    jobs = {job for own in listed_versions().values() for job in own}
    if models:
        wanted = {job_name("answer", model.recipe) for model in models}
        # A plugin's model may be built on any of ours.
        jobs = wanted | {"answer"} if wanted <= jobs else {job for job in jobs if job.startswith("answer")}
    with using_threads(threads):
        count, are_kept = compile_jobs(jobs)
    if not are_kept:
        raise FeaturelangError("the compiled kernels cannot be saved", hint=CACHE_HINT)
    return count
