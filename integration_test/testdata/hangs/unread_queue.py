"""A parent joins its child before it has read what the child put on a queue."""
import multiprocessing


def produce(results):
    results.put("x" * 1_000_000)
    print("ready", flush=True)


def main():
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=produce, args=(results,))
    child.start()
    child.join()  # HERE
    results.get()


main()
