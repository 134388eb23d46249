"""The pure core: records, statuses, the frontier and the guard. Nothing here touches a file or a process."""
