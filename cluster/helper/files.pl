# Reads and changes the files of a broker that is down. Each path is relative to its data folder.
#   FOLDER list PATTERN HEADER         a line "PATH SIZE USED" for each file that matches. With no HEADER, USED is 0
#   FOLDER owners                      a line "FOLDER VHOST NAME" for each queue, in hex, and "FOLDER" for the metadata store
#   FOLDER flip PATH HEADER RANK...    a line "OFFSET BEFORE AFTER" for each byte, as it is read back
#   FOLDER truncate PATH HEADER RANK   the new size
#   FOLDER remove PATH
# Only bytes after the header that are not zero count as used, and a rank numbers those from 0. The rest may be room that
# was set aside, or a hole.
use strict;
use warnings;

my ($folder, $action, @args) = @ARGV;
chdir $folder or die "it has no folder $folder\n";

# Links are not followed, so nothing leads out of the folder.
sub files_in {
  my ($path) = @_;
  return () if -l $path;
  return ($path =~ s{^\./}{}r) if -f _;
  opendir my $entries, $path or return ();
  return map { files_in("$path/$_") } sort grep { !/^\.\.?$/ } readdir $entries;
}

sub opened {
  my ($path, $mode) = @_;
  open my $file, "$mode:raw", $path or die "$path: $!\n";
  return $file;
}

# How many bytes are used, and then the offset of each rank.
sub scan {
  my ($path, $offset, @ranks) = @_;
  my ($file, $used, @offsets) = (opened($path, '<'), 0);
  sysseek $file, $offset, 0;
  while (my $length = sysread($file, my $chunk, 1 << 16) // die "$path: $!\n") {
    my $count = $chunk =~ tr/\0//c;
    for my $rank (grep { $_ >= $used && $_ < $used + $count } @ranks) {
      pos($chunk) = 0;
      $chunk =~ /[^\0]/g for $used .. $rank;
      push @offsets, $offset + pos($chunk) - 1;
    }
    $used += $count;
    $offset += $length;
  }
  die "$path has changed\n" if @offsets != @ranks;
  return ($used, sort { $a <=> $b } @offsets);
}

sub byte_at {
  my ($file, $offset) = @_;
  sysseek $file, $offset, 0;
  sysread $file, my $byte, 1 or die "could not read: $!\n";
  return ord $byte;
}

# Erlang prints a binary as text, or as a list of bytes.
my $binary = qr/<<(?:"(?:\\.|[^"\\])*"|[\d,\s]*)>>/;
my %escaped = (n => "\n", r => "\r", t => "\t", v => "\x0b", b => "\b", f => "\f", e => "\e");
sub bytes_of {
  my ($printed) = @_;
  my ($text) = $printed =~ /^<<"(.*)">>$/s or return pack 'C*', $printed =~ /\d+/g;
  return $text =~ s{\\(.)}{$escaped{$1} // $1}ger;
}

my @files = files_in('.');
if ($action eq 'list') {
  my ($pattern, $header) = @args;
  printf "%s\t%d\t%d\n", $_, -s $_ || 0, defined $header ? scan($_, $header) : 0 for grep { /$pattern/ } @files;
  exit;
}
if ($action eq 'owners') {
  for my $path (@files) {
    my ($parent) = $path =~ m{^(.*)/(?:config|\.queue_name)$} or next;
    my $text = do { local $/; readline opened($path, '<') } // '';
    my @owner = $text =~ /\AVHOST: (.*)\nQUEUE: (.*)\n/;
    @owner = map { bytes_of($_) } $text =~ /\{resource,\s*($binary),\s*queue,\s*($binary)\}/ unless @owner;
    print join("\t", $parent, map { unpack 'H*', $_ } @owner), "\n" if @owner || $text =~ /\brabbitmq_metadata\b/;
  }
  exit;
}

my ($path, $header, @ranks) = @args;
die "$path is none of its files\n" unless grep { $_ eq $path || $action eq 'remove' && index($_, "$path/") == 0 } @files;
if ($action eq 'flip') {
  my (undef, @offsets) = scan($path, $header, @ranks);
  my $file = opened($path, '+<');
  for my $offset (@offsets) {
    my $before = byte_at($file, $offset);
    sysseek $file, $offset, 0;
    syswrite $file, chr($before ^ 0xff) or die "$path: $!\n";
    printf "%d\t%d\t%d\n", $offset, $before, byte_at($file, $offset);
  }
} elsif ($action eq 'truncate') {
  my (undef, $offset) = scan($path, $header, @ranks);
  truncate $path, $offset or die "$path: $!\n";
  print -s $path || 0, "\n";
} elsif ($action eq 'remove') {
  system 'rm', '-r', '--', $path;
  die "$path is still there\n" if -e $path;
  exit;
} else {
  die "unknown action $action\n";
}
# A power cut must not undo the damage.
system('sync', '--', $path) == 0 or die "$path could not be synced\n";
