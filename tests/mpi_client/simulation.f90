! A user's program, run on four ranks. The even and the odd ranks ingest into one store at once.
program simulation
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use slabd
  implicit none
  character, parameter :: nl = new_line("a")
  type(MPI_Comm) :: comm
  type(slabd_handle) :: handle
  real(real64) :: positions(3, 2, 2), cells(3, 3, 2)
  character(16) :: half
  integer :: rank, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, comm)
  half = merge("even", "odd ", mod(rank, 2) == 0)
  positions = reshape([(100 * rank + i, i = 1, 12)], shape(positions)) / 7.0_real64
  cells = reshape([(i * i, i = 1, 18)], shape(cells))

  call expect(slabd_open(comm%MPI_VAL, "store  ", handle), SLABD_OK)
  call expect(slabd_append_frames(handle, 2, [8, 1], positions, cells, [.true., .true., .false.], &
                                  energies=[-1.5_real64, -2.5_real64], forces=-positions), SLABD_OK)
  call expect(slabd_append_frames(handle, 1 - rank / 2, [8, 1], positions), SLABD_OK)
  call expect(slabd_commit(handle, half), SLABD_OK)
  if (index(slabd_job(handle), '"ranks":2') == 0) error stop "the job is not that of two ranks"

  call expect(slabd_append_text(handle, "1"//nl//nl//"H 0 0 "//achar(48 + rank)//nl), SLABD_OK)
  call expect(slabd_commit(handle, half), SLABD_JOB_FAILED)
  if (index(slabd_error(handle), "if_exists=replace") == 0) error stop "the error has no way out"
  call expect(slabd_commit(handle, "text/"//half), SLABD_OK)
  call expect(slabd_set(handle, "if_exists", "append"), SLABD_OK)
  call expect(slabd_append_text(handle, "1"//nl//nl//"O 0 0 0"//nl), SLABD_OK)
  call expect(slabd_commit(handle, "text/"//half), SLABD_OK)

  call expect(slabd_set(handle, "atomic", "maybe"), SLABD_CALL_FAILED)
  call expect(slabd_set(handle, "allow_partial_tail  ", "true  "), SLABD_OK)
  call expect(slabd_ingest_paths(handle, [character(20) :: "a.con", "partial.con"]), SLABD_OK)
  call slabd_discard(handle)
  call slabd_close(handle)
  call MPI_Finalize()

contains

  subroutine expect(got, wanted)
    integer, intent(in) :: got, wanted
    if (got == wanted) return
    print *, "got", got, "and not", wanted, slabd_error(handle)
    error stop
  end subroutine
end program
