! The slabd library for Fortran. slabd.h says what each call does and which are collective.
! Compile this file with the program, since a .mod file suits only the compiler that made it.
module slabd
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: slabd_open, slabd_close, slabd_set, slabd_ingest_paths, slabd_append_text, &
            slabd_append_frames, slabd_commit, slabd_discard, slabd_job, slabd_error

  integer, parameter, public :: SLABD_OK = 0, SLABD_JOB_FAILED = 1, SLABD_CALL_FAILED = 2

  type, public :: slabd_handle
    private
    type(c_ptr) :: ptr = c_null_ptr
  end type

  interface
    integer(c_int) function c_open(comm, store, handle) bind(c, name="slabd_open_fortran")
      import
      integer(c_int), value :: comm
      character(kind=c_char), intent(in) :: store(*)
      type(c_ptr), intent(out) :: handle
    end function

    subroutine c_close(handle) bind(c, name="slabd_close")
      import
      type(c_ptr), value :: handle
    end subroutine

    integer(c_int) function c_set(handle, option, setting) bind(c, name="slabd_set")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: option(*), setting(*)
    end function

    integer(c_int) function c_ingest(handle, paths, count) bind(c, name="slabd_ingest_paths")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(in) :: paths(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_text(handle, text, bytes) bind(c, name="slabd_append_text")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function c_frames(handle, frames, atoms, numbers, positions, cells, pbc, &
                                     energies, forces) bind(c, name="slabd_append_frames")
      import
      type(c_ptr), value :: handle
      integer(c_size_t), value :: frames, atoms
      integer(c_int), intent(in) :: numbers(*), pbc(3)
      real(c_double), intent(in) :: positions(*)
      real(c_double), intent(in), optional :: cells(*), energies(*), forces(*)
    end function

    integer(c_int) function c_commit(handle, name) bind(c, name="slabd_commit")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function

    subroutine c_discard(handle) bind(c, name="slabd_discard")
      import
      type(c_ptr), value :: handle
    end subroutine

    type(c_ptr) function c_job(handle) bind(c, name="slabd_job")
      import
      type(c_ptr), value :: handle
    end function

    type(c_ptr) function c_error(handle) bind(c, name="slabd_error")
      import
      type(c_ptr), value :: handle
    end function

    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! With mpi_f08, pass comm%MPI_VAL.
  integer function slabd_open(comm, store, handle)
    integer, intent(in) :: comm
    character(*), intent(in) :: store
    type(slabd_handle), intent(out) :: handle
    slabd_open = c_open(int(comm, c_int), trim(store)//c_null_char, handle%ptr)
  end function

  subroutine slabd_close(handle)
    type(slabd_handle), intent(inout) :: handle
    call c_close(handle%ptr)
    handle%ptr = c_null_ptr
  end subroutine

  integer function slabd_set(handle, option, setting)
    type(slabd_handle), intent(in) :: handle
    character(*), intent(in) :: option, setting
    slabd_set = c_set(handle%ptr, trim(option)//c_null_char, trim(setting)//c_null_char)
  end function

  integer function slabd_ingest_paths(handle, paths)
    type(slabd_handle), intent(in) :: handle
    character(*), intent(in) :: paths(:)
    character(kind=c_char), allocatable, target :: letters(:, :)
    type(c_ptr), allocatable :: starts(:)
    integer :: i
    allocate (letters(len(paths) + 1, size(paths)), starts(size(paths)))
    do i = 1, size(paths)
      letters(:len_trim(paths(i)) + 1, i) = transfer(trim(paths(i))//c_null_char, [c_null_char])
      starts(i) = c_loc(letters(1, i))
    end do
    slabd_ingest_paths = c_ingest(handle%ptr, starts, size(paths, kind=c_size_t))
  end function

  ! The text is taken whole, with any blanks at its end.
  integer function slabd_append_text(handle, text)
    type(slabd_handle), intent(in) :: handle
    character(*), intent(in) :: text
    slabd_append_text = c_text(handle%ptr, text, len(text, c_size_t))
  end function

  ! cells(:, i, n) is the i-th vector of frame n.
  integer function slabd_append_frames(handle, frames, numbers, positions, cells, pbc, energies, &
                                       forces)
    type(slabd_handle), intent(in) :: handle
    integer, intent(in) :: frames, numbers(:)
    real(c_double), intent(in) :: positions(3, size(numbers), frames)
    real(c_double), intent(in), optional :: cells(3, 3, frames), energies(frames)
    real(c_double), intent(in), optional :: forces(3, size(numbers), frames)
    logical, intent(in), optional :: pbc(3)
    logical :: periodic(3)
    periodic = present(cells)
    if (present(pbc)) periodic = pbc
    slabd_append_frames = c_frames(handle%ptr, int(max(frames, 0), c_size_t), &
                                   size(numbers, kind=c_size_t), int(numbers, c_int), positions, &
                                   cells, merge(1_c_int, 0_c_int, periodic), energies, forces)
  end function

  integer function slabd_commit(handle, name)
    type(slabd_handle), intent(in) :: handle
    character(*), intent(in) :: name
    slabd_commit = c_commit(handle%ptr, trim(name)//c_null_char)
  end function

  subroutine slabd_discard(handle)
    type(slabd_handle), intent(in) :: handle
    call c_discard(handle%ptr)
  end subroutine

  function slabd_job(handle) result(text)
    type(slabd_handle), intent(in) :: handle
    character(:), allocatable :: text
    text = copy_of(c_job(handle%ptr))
  end function

  function slabd_error(handle) result(text)
    type(slabd_handle), intent(in) :: handle
    character(:), allocatable :: text
    text = copy_of(c_error(handle%ptr))
  end function

  function copy_of(start) result(text)
    type(c_ptr), intent(in) :: start
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    call c_f_pointer(start, letters, [c_length(start)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end function
end module
